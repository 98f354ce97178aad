"""train, compare, sweep and gradcheck."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

import d2l_softmax as d2l
import scratch
from d2l_softmax import devices, grid
from d2l_softmax.data import loaders
from d2l_softmax.experiment import Experiment

QUICK = dict(data="sample", epochs=2, save=False)
LOSSES = pytest.mark.parametrize("loss", scratch.LOSSES)


def scores(run):
    return [value for row in run.history for name, value in row.items() if name != "seconds"]


def test_the_books_result_on_the_full_set(full_set, device):
    result = d2l.compare("fashion-mnist", device=device, save=False)
    assert result.agree and max(result.max_loss_diff, result.max_grad_diff) < 1e-5
    for run in result.runs.values():
        assert run.history[0]["train_loss"] == approx(0.787, abs=0.005)
        assert run.history[-1]["train_loss"] == approx(0.447, abs=0.002)
        assert run.history[-1]["test_acc"] > 0.82


def test_the_tuned_recipe_on_the_full_set(full_set):
    assert d2l.train("fashion-mnist", recipe="tuned", save=False).history[-1]["test_acc"] > 0.842


@LOSSES
def test_each_loss_learns_and_agrees_with_its_defaults(loss, device):
    result = d2l.compare(**QUICK, loss=loss, device=device)
    first, last = result.runs["scratch"].history
    assert result.agree and last["train_loss"] < first["train_loss"]


@LOSSES
def test_agreement_in_float64_with_every_extra(loss, device):
    result = d2l.compare(
        **QUICK, loss=loss, device=device, dtype="float64", recipe="tuned", reg=0.01
    )
    assert result.agree
    assert max(result.max_loss_diff, result.max_grad_diff, result.max_update_diff) < 1e-12


@pytest.mark.parametrize(
    "options", [dict(lr=0.5), dict(lr=10), dict(recipe="cs231n"), dict(label_smoothing=0.1)]
)
def test_agreement_at_other_settings(options):
    assert d2l.compare(**QUICK, **options).agree


def test_a_row_on_a_kink_is_no_disagreement(monkeypatch):
    def other_side(O, y):  # |r| has every slope from -1 to 1 at r = 0
        loss, slope = scratch.losses.l1_loss(O, y)
        return loss, slope.masked_fill(slope == 0, 1)

    monkeypatch.setitem(scratch.LOSSES, "l1", other_side)
    X = np.array([[0.0], [1], [-1], [0], [2], [-2]])
    pair = X, [0, 1, 0, 1, 1, 0]
    result = d2l.compare(pair, test_data=pair, loss="l1", epochs=1, save=False)
    assert result.agree and result.kinks == 1


@pytest.mark.parametrize("options", [{}, dict(recipe="cs231n"), dict(loss="hinge")])
@pytest.mark.parametrize("part", ["grad", "update"])
def test_a_planted_mistake_of_one_percent_fails(monkeypatch, options, part):
    backward, update = scratch.Model.backward, scratch.Trainer.update
    if part == "grad":
        monkeypatch.setattr(scratch.Model, "backward", lambda m, X, dO: backward(m, X, dO * 1.01))
    else:
        monkeypatch.setattr(scratch.Trainer, "update", lambda t, dW, db: update(t, dW * 1.01, db))
    result = d2l.compare(**QUICK, **options)
    assert result.agree is False and result.first_failures[part] == 1
    assert "DISAGREE" in str(result)


def test_compare_uses_full_precision_and_restores_the_setting():
    matmul, seen = torch.backends.cuda.matmul, []
    matmul.fp32_precision = "tf32"
    try:
        d2l.compare(**QUICK, progress=lambda *_: seen.append(matmul.fp32_precision))
        assert seen == ["ieee"] * 2 and matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = "none"


@pytest.mark.parametrize("track", ["scratch", "concise"])
def test_the_seed_fixes_the_numbers(track):
    state = torch.get_rng_state()
    first, again, other = (d2l.train(**QUICK, track=track, seed=seed) for seed in (3, 3, 4))
    assert scores(first) == scores(again) != scores(other)
    assert scores(d2l.compare(**QUICK, seed=3).runs[track]) == scores(first)
    assert torch.equal(state, torch.get_rng_state())


def test_an_option_beats_the_recipe_and_reg_is_half_the_decay():
    config = d2l.train(**QUICK, recipe="cs231n", reg=1e3, center=False).config
    assert [config[name] for name in ("lr", "weight_decay", "center", "batch_size")] == [
        1e-7,
        2e3,
        False,
        200,
    ]


def test_centring_and_validation_use_the_training_rows_alone(sample):
    experiment = Experiment("sample", center=True, validation=0.3, dtype="float64", device="cpu")
    assert experiment.held["val"].dataset.y.bincount().tolist() == [150] * 10
    assert experiment.train[:][0].mean(0).abs().max() < 1e-12
    assert experiment.held["val"].dataset[:][0].mean(0).abs().max() > 1e-3


@pytest.mark.parametrize(
    "options, cause",
    [
        (dict(loss="squared", lr=0.1), "--lr 0.1"),
        (dict(lr=1e30), "--lr"),
        (dict(recipe="cs231n", lr=4.01e-5), "penalty"),
    ],
)
def test_divergence_stops_with_its_cause(options, cause):
    run = d2l.train(**QUICK, **options)
    assert run.status == "diverged" and cause in run.message and not run.history
    result = d2l.compare("sample", **options)
    assert result.agree is None and "diverged" in str(result)


@pytest.mark.parametrize("command, inside", [("train", ""), ("compare", "concise"), ("sweep", "")])
def test_an_interruption_keeps_the_finished_epochs(command, inside):
    def interrupt(done, total, result):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        getattr(d2l, command)("sample", out="out", progress=interrupt)
    run = d2l.load(Path("out", inside))
    assert run.status == "interrupted" and len(run.history) == 2
    assert d2l.evaluate(run, save=False).accuracy == run.history[-1]["test_acc"]


@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler")
@pytest.mark.parametrize("track", ["scratch", "concise"])
def test_compile_gives_the_eager_results_without_recompiling(track, device, iris):
    options = dict(track=track, device=device, epochs=5, batch_size=50, recipe="tuned", save=False)
    counters, graphs = torch._dynamo.utils.counters["stats"], []
    torch._dynamo.reset()
    before = counters["unique_graphs"]
    run = d2l.train(
        iris, compile=True, progress=lambda *_: graphs.append(counters["unique_graphs"]), **options
    )
    assert scores(run) == approx(scores(d2l.train(iris, **options)), abs=1e-5)
    assert before < graphs[0] == graphs[-1]


def test_data_too_large_for_the_device_streams_from_the_host(monkeypatch, sample, device):
    resident = d2l.train(**QUICK, device=device)
    monkeypatch.setattr(loaders, "fits", lambda size, device: False)
    assert scores(d2l.train(**QUICK, device=device)) == scores(resident)
    rows = loaders.Resident(sample.test, resident.scaling, torch.device("meta"), torch.float32)
    X, y = next(iter(loaders.Loader(rows, 8, shuffle=True)))
    assert rows.X.is_cpu and X.is_meta and y.is_meta


@pytest.mark.parametrize("shape", [(10, 300), (3, 10, 300)])
def test_the_fast_product_is_the_product(shape):
    A, B = torch.rand(shape), torch.rand(400, 300)
    for left, right in (A, B.T), (A, B.T.contiguous()), (A.mT.contiguous().mT, B.T):
        torch.testing.assert_close(devices.cpu_matmul(left, right), left @ right)


@pytest.mark.parametrize("chunk", [1, grid.CHUNK_VALUES])
def test_sweep_members_equal_their_solo_runs(monkeypatch, chunk, device):
    monkeypatch.setattr(grid, "CHUNK_VALUES", chunk)
    options = QUICK | dict(
        dtype="float64", loss="squared", momentum=0.5, schedule="cosine", device=device
    )
    result = d2l.sweep(lr=[0.001, 0.01, 1e9], weight_decay=[0, 0.5], **options)
    assert [m["diverged"] for m in result.results] == [False] * 4 + [True] * 2
    for m in result.results[:4]:
        solo = d2l.train(lr=m["lr"], weight_decay=m["weight_decay"], validation=0.1, **options)
        assert m["val_loss"] == approx(solo.history[-1]["val_loss"], abs=1e-12)
        assert ("test_acc" in m) == (m is result.best)
        if m is result.best:
            torch.testing.assert_close(result.run.weight, solo.weight, atol=1e-12, rtol=0)
            assert m["test_acc"] == solo.history[-1]["test_acc"]
    assert result.best["val_acc"] == max(m["val_acc"] for m in result.results[:4])
    assert result.edges() == []


def test_sweep_saves_its_winner_and_reports_an_edge():
    result = d2l.sweep("sample", lr=[1e-4, 1e-2], reg=[0.01], epochs=1, out="out")
    assert "the largest lr" in str(result)
    assert [d2l.load("out").config[name] for name in ("lr", "weight_decay")] == [1e-2, 0.02]
    assert json.loads(Path("out/sweep.json").read_text())["best"]["lr"] == 1e-2


def test_a_sweep_that_all_diverges_has_no_winner():
    result = d2l.sweep("sample", lr=1e9, weight_decay=0, epochs=1, out="out")
    assert not result.ok and not Path("out/model.pt").exists()


@pytest.mark.parametrize(
    "options", [dict(weight_decay=0.5), dict(recipe="cs231n"), dict(label_smoothing=0.2)]
)
def test_gradcheck_passes(options, device):
    result = d2l.gradcheck("sample", device=device, **options)
    assert result.ok and result.max_relative_error < 1e-6
    assert sum(row["verdict"] == "pass" for row in result.results) > 0.9 * len(result.results)


def test_gradcheck_recognises_a_kink():
    # The last row lies just off the mean, so its logits are closer to zero than the step is long.
    pair = np.array([[1], [-1], [1], [-1], [3e-4]]), [0, 1, 0, 1, 0]
    result = d2l.gradcheck(pair, test_data=pair, loss="l1")
    assert result.ok and "kink" in {row["verdict"] for row in result.results}


@LOSSES
def test_gradcheck_catches_a_wrong_derivative(monkeypatch, loss):
    right = scratch.LOSSES[loss]
    monkeypatch.setitem(scratch.LOSSES, loss, lambda O, y: (right(O, y)[0], right(O, y)[1] * 1.001))
    assert not d2l.gradcheck("sample", loss=loss).ok
