"""`compare(net=, loss=, updater=)` on right pieces in many forms, and on miswired ones."""

import copy
import functools
import json

import pytest
import second_device
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from pieces import RIGHT, SGD, WRONG, by_hand, each, mlp, module
from torch import nn

import d2l_softmax
from d2l_softmax import book as d2l

compare = functools.partial(d2l_softmax.compare, "sample", epochs=1, save=False)


@pytest.mark.parametrize("name", RIGHT)
def test_right_pieces_agree_and_are_left_as_found(name):
    pieces = RIGHT[name]()
    X = torch.rand(3, 1, 28, 28)
    net = pieces["net"].eval() if isinstance(pieces["net"], nn.Module) else pieces["net"]
    before = net(X)
    result = compare(**pieces, epochs=2)
    assert result.findings == [] and result.agree and len(result.differences["loss"]) == 40
    assert torch.equal(net(X), before)
    assert bool(result.differences["update"]) == (name not in ("Adam", "signs"))
    yours, theirs = (run.history[-1]["test_loss"] for run in result.runs.values())
    assert yours < 2 and (yours == pytest.approx(theirs, abs=0.02) or name == "signs")


@pytest.mark.parametrize("make, code", WRONG, ids=[code for _, code in WRONG])
def test_each_fault_is_named_and_nothing_else(make, code):
    result = compare(**make())
    assert {finding["code"] for finding in result.findings} == {code}
    assert result.agree is False and f"{code}: " in str(result) and result._repr_html_()


@settings(max_examples=8)
@given(st.sampled_from([0.003, 0.02, 0.15]), st.integers(50, 700), st.sampled_from([0, 1, 2]))
def test_only_one_division_by_the_batch_size_is_right(lr, size, divisions):
    pieces = by_hand(update=lambda params, n: d2l.sgd(params, lr, n**divisions))
    result = compare(**pieces, batch_size=size, lr=lr)
    assert result.agree == (divisions == 1)


def test_an_exception_is_placed_in_its_piece():
    for pieces, place in (
        (by_hand(loss=lambda p, y: p.nothing), "in <lambda>, line "),
        (module(loss=nn.BCELoss()), "the loss raised"),
        (module(nn.Linear(5, 10)), "the net raised"),
    ):
        assert compare(**pieces).findings[0]["message"].startswith(place)


def test_a_fault_that_starts_late_is_found_at_its_step():
    calls = []

    def update(params, n):
        calls.append(n)
        d2l.sgd(params, 0.1 if len(calls) != 6 + 15 else 0.102, n)  # the probe takes six

    result = compare(**by_hand(update=update))
    assert result.first_failures == {"update": 15} and result.findings[0]["code"] == "wrong-update"


def test_gradients_buffers_and_the_optimizers_state_are_restored():
    pieces = module(*mlp(), optimizer=lambda params: SGD(params, 0.05, 0.9))
    net, optimizer = pieces["net"], pieces["updater"]
    F.cross_entropy(net(torch.rand(4, 784)), torch.arange(4)).backward()
    optimizer.step()

    def state():
        grads = [param.grad for param in net.parameters()]
        return [net.state_dict(), optimizer.state_dict()["state"], grads, torch.get_rng_state()]

    before = copy.deepcopy(state())
    assert compare(**pieces).agree and net.training
    torch.testing.assert_close(state(), before, rtol=0, atol=0)


def test_the_result_is_saved_with_its_findings_and_figure():
    result = compare(**by_hand(loss=each), save=True)
    saved = json.loads((result.folder / "metrics.json").read_text())
    assert saved["agree"] is False and saved["findings"] == result.findings
    assert (result.folder / "curves.png").stat().st_size > 10000


def test_pieces_run_on_their_own_device_with_few_reads(device):
    def picked(y_hat, y):
        return -y_hat.gather(1, y[:, None]).log()

    for make in functools.partial(by_hand, loss=picked), module:
        reads = []
        for epochs in 1, 2:
            second_device.COUNTS.clear()
            result = compare(**make(device=device), epochs=epochs)
            reads.append(second_device.COUNTS["reads"])
        assert result.agree and device in result.title and reads[1] - reads[0] <= 12


def test_a_table_and_bad_arguments(iris):
    net = nn.Linear(4, 3)
    assert d2l_softmax.compare(iris, net=net, updater=SGD(net.parameters(), 0.2), epochs=5).agree
    for wrong in (
        dict(loss=each),
        dict(net=net, updater=3),
        dict(net=net, momentum=0.9),
        dict(net=net, loss=nn.NLLLoss),
    ):
        with pytest.raises(d2l_softmax.InputError):
            compare(**wrong)
