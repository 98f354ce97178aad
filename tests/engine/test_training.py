"""train, compare, sweep and gradcheck."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import scores
from pytest import approx

import d2l_softmax as d2l
import scratch
from d2l_softmax.commands import sweep
from d2l_softmax.engine.problem import Problem

QUICK = dict(data="sample", epochs=2, save=False)
LOSSES = pytest.mark.parametrize("loss", scratch.LOSSES)


def test_the_books_result_on_the_full_set(full_set):
    result = d2l.compare("fashion-mnist", save=False)
    assert result.agree and max(result.max_loss_diff, result.max_grad_diff) < 1e-5
    for run in result.runs.values():
        assert run.history[0]["train_loss"] == approx(0.787, abs=0.005)
        assert run.history[-1]["train_loss"] == approx(0.447, abs=0.002)
        assert run.history[-1]["test_acc"] > 0.82


def test_the_tuned_recipe_on_the_full_set(full_set):
    assert d2l.train("fashion-mnist", recipe="tuned", save=False).history[-1]["test_acc"] > 0.842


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
    problem = Problem("sample", center=True, validation=0.3, dtype="float64", device="cpu")
    assert problem.held["val"].dataset.y.bincount().tolist() == [150] * 10
    assert problem.train[:][0].mean(0).abs().max() < 1e-12
    assert problem.held["val"].dataset[:][0].mean(0).abs().max() > 1e-3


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


@pytest.mark.parametrize("chunk", [1, sweep.CHUNK_VALUES])
def test_sweep_members_equal_their_solo_runs(monkeypatch, chunk, device):
    monkeypatch.setattr(sweep, "CHUNK_VALUES", chunk)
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


def test_a_sweep_varies_the_batch_size():
    result = d2l.sweep(**QUICK, lr=0.1, weight_decay=0, batch_size=[500, 100])
    for member, size in zip(result.results, [100, 500], strict=True):
        solo = d2l.train(**QUICK, lr=0.1, batch_size=size, validation=0.1)
        assert member["val_loss"] == approx(solo.history[-1]["val_loss"], rel=1e-5)
    assert result.run.config["batch_size"] == 100 and "the smallest batch size" in str(result)
    labels = [text.get_text() for text in result.figure().legends[0].texts]
    assert labels[0] == "best: batch size 100"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("name, status", [("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_keeps_the_finished_epochs(python, name, status):
    stop = f"lambda done, *_: done == 2 and os.kill(os.getpid(), signal.{name})"
    call = f"d2l_softmax.train('sample', out='out', progress={stop})"
    default = f"signal.signal(signal.{name}, signal.SIG_DFL)"
    result = python("-c", f"import d2l_softmax, os, signal; {default}; {call}")
    assert result.returncode == status and "Traceback" not in result.stderr
    assert d2l.load("out").status == "interrupted" and len(d2l.load("out").history) == 2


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
