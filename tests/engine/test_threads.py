"""Threads follow the size of the work, and the caller's choice stands."""

import pytest
import torch
from helpers import USUAL_THREADS, scores
from torch import nn

import d2l_softmax as d2l
from d2l_softmax import book
from d2l_softmax.book import first

pytestmark = pytest.mark.skipif(USUAL_THREADS < 2, reason="needs two cores")
QUICK = dict(data="sample", epochs=1, device="cpu", save=False)


@pytest.fixture(autouse=True)
def torchs_own_default(monkeypatch):
    for name in "OMP_NUM_THREADS", "MKL_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch, "get_num_interop_threads", lambda: USUAL_THREADS)
    torch.set_num_threads(USUAL_THREADS)
    yield
    torch.set_num_threads(1)


def threads_in(command, **options):
    seen = set()
    command(**QUICK, **options, progress=lambda *_: seen.add(torch.get_num_threads()))
    return seen


@pytest.mark.parametrize(
    "command, options, large",
    [
        (d2l.train, {}, False),
        (d2l.compare, {}, False),
        (d2l.train, dict(batch_size=5000), True),
        (d2l.sweep, {}, True),
    ],
)
def test_small_steps_take_one_thread_and_large_ones_all(command, options, large):
    assert threads_in(command, **options) == {USUAL_THREADS if large else 1}
    assert torch.get_num_threads() == USUAL_THREADS


def test_the_setting_is_restored_after_an_error():
    with pytest.raises(ZeroDivisionError):
        d2l.train(**QUICK, progress=lambda *_: 1 / 0)
    assert torch.get_num_threads() == USUAL_THREADS


def test_a_users_choice_stands(monkeypatch):
    torch.set_num_threads(USUAL_THREADS + 1)
    assert threads_in(d2l.train) == {USUAL_THREADS + 1}
    torch.set_num_threads(1)
    assert threads_in(d2l.sweep) == {1}
    torch.set_num_threads(USUAL_THREADS)
    monkeypatch.setenv("OMP_NUM_THREADS", str(USUAL_THREADS))
    assert threads_in(d2l.train) == {USUAL_THREADS}


def test_fetching_ahead_changes_no_number():
    ahead = d2l.train(**QUICK)
    torch.set_num_threads(1)
    assert scores(d2l.train(**QUICK)) == scores(ahead)


@pytest.mark.parametrize("edition", ["english", "chinese", "first"])
@pytest.mark.parametrize("convolves", [False, True])
def test_the_books_loops_choose_too(edition, convolves, capsys):
    batches = [(torch.rand(8, 1, 6, 6), torch.arange(8) % 3)] * 3
    front = [nn.Conv2d(1, 1, 3, padding=1)] if convolves else []
    net, seen = nn.Sequential(*front, nn.Flatten(), nn.Linear(36, 3)), []
    net.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    loss, updater = nn.CrossEntropyLoss(), torch.optim.SGD(net.parameters(), 0.1)
    if edition == "english":
        model, data = book.SoftmaxRegression(3, 0.1), book.DataModule()
        model.net, data.get_dataloader = net, lambda train: batches
        book.Trainer(1).fit(model, data)
    elif edition == "chinese":
        book.train_ch3(net, batches, batches, loss, 1, updater)
    else:
        first.train_ch3(net, batches, batches, loss, 1, 8, optimizer=updater)
    book.plt.close("all")
    assert set(seen[1:]) == {USUAL_THREADS if convolves else 1}
    assert torch.get_num_threads() == USUAL_THREADS
