"""Every command on a second device, what is said of one that cannot serve, and graph replay."""

import graph_stand_in
import pytest
import second_device
import torch
from helpers import scores

import d2l_softmax as d2l
from d2l_softmax.data import loaders
from d2l_softmax.engine import devices, graphs, problem, speed

QUICK = dict(data="sample", epochs=2, save=False)
COMMANDS = {
    "scratch": (d2l.train, {}),
    "concise": (d2l.train, dict(track="concise")),
    "compare": (d2l.compare, {}),
    "compare hinge": (d2l.compare, dict(loss="hinge")),
    "sweep": (d2l.sweep, dict(lr=[0.01, 0.1], weight_decay=[0, 0.1])),
}


@pytest.mark.parametrize("command, options", COMMANDS.values(), ids=COMMANDS)
def test_few_reads_an_epoch_however_many_steps(sim, command, options):
    def reads(batch_size):
        seen = []
        progress = lambda *_: seen.append(second_device.COUNTS["reads"])  # noqa: E731
        command(
            **QUICK, **options, device=sim, batch_size=batch_size, validation=0.1, progress=progress
        )
        return seen[1] - seen[0]

    assert 0 < reads(500) == reads(5000) <= 12


@pytest.mark.parametrize("track", ["scratch", "concise"])
def test_a_device_gives_the_cpus_numbers(device, track, sample):
    here, there = (d2l.train(**QUICK, track=track, device=name) for name in ("cpu", device))
    assert scores(there) == pytest.approx(scores(here), abs=1e-6 if device != "cuda" else 2e-3)
    assert d2l.evaluate(there, device=device, save=False).accuracy == there.history[-1]["test_acc"]
    labels = (
        d2l.predict(there, sample.test.X[:9], device=d, save=False).labels for d in ("cpu", device)
    )
    assert next(labels) == next(labels)


def test_data_too_large_for_the_device_streams_from_the_host(monkeypatch, device):
    resident = d2l.train(**QUICK, device=device)
    monkeypatch.setattr(loaders, "fits", lambda size, device: False)
    assert problem.Problem("sample", device=device).train.X.is_cpu
    assert scores(d2l.train(**QUICK, device=device)) == scores(resident)


@pytest.mark.parametrize(
    "line, cause",
    [
        ("train --data sample --epochs 1 --recipe tuned", None),
        ("train --data sample --epochs 1 --loss hinge", None),
        ("train --data {iris} --epochs 1 --track concise", None),
        ("compare --data sample --epochs 1", None),
        ("sweep --data sample --epochs 1", None),
        ("evaluate {run}", None),
        ("predict {run} sample", None),
        ("gradcheck --data sample", "has no float64"),
        ("train --data sample --dtype float64", "has no float64"),
        ("compare --data sample --loss hinge", "lacks a kernel for the hinge loss"),
    ],
)
def test_a_device_like_apples_serves_or_names_the_cause(
    sim, monkeypatch, run, sample_run, iris, line, cause
):
    monkeypatch.setattr(second_device.APPLE, "on", True)
    status, _, err = run(line.format(run=sample_run.folder, iris=iris) + f" --device {sim}")
    assert (status == 2 and cause in err and err.count("\n") == 1) if cause else status == 0


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that fails")
def test_auto_passes_over_a_gpu_that_cannot_run_a_kernel(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.choose().type == "cpu" and "the GPU failed a trial" in caplog.text


@pytest.mark.parametrize(
    "models, options, takes_the_gpu",
    [
        (1, {}, False),
        (1, dict(compile=True), True),
        (1, dict(epochs=1000), False),
        (1, dict(batch_size=5000), False),
        (1, dict(epochs=1000, batch_size=5000), True),
        (100, {}, True),
    ],
)
def test_auto_leaves_small_work_to_the_cpu(monkeypatch, caplog, models, options, takes_the_gpu):
    asked = []

    def choose(name, dtype):
        asked.append(name)
        return torch.device("cpu")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "choose", choose)
    problem.Problem("sample", "scratch", models, **options)
    assert asked == ["auto" if takes_the_gpu else "cpu"]
    assert ("faster on work this small" in caplog.text) != takes_the_gpu


def test_cuda_on_a_cpu_build_says_how_to_get_the_other(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(d2l.InputError, match="CPU-only torch.*pytorch.org"):
        devices.choose("cuda")


def test_a_sweep_on_onednn_gives_the_same_numbers(monkeypatch):
    results = []
    for pays in False, True:
        monkeypatch.setattr(speed, "ONEDNN_PAYS", pays)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            result = d2l.sweep("sample", lr=[0.01, 0.02], epochs=1, device="cpu", save=False)
        used = any("linear_pointwise" in event.key for event in profile.key_averages())
        assert used == (pays and speed._LINEAR is not None)
        results.append([member["val_loss"] for member in result.results])
    assert results[0] == pytest.approx(results[1], rel=1e-5)


@pytest.fixture
def graph_device():
    """CUDA where there is one, and otherwise the CPU with the stand-in."""
    if torch.cuda.is_available():
        yield "cuda"
    else:
        with graph_stand_in.installed():
            yield "cpu"


def trained(name, **options):
    command, own = COMMANDS[name]
    result = command(
        "sample", epochs=3, recipe="tuned", batch_size=600, save=False, **own | options
    )
    return getattr(result, "run", result)


@pytest.mark.parametrize("name", ["scratch", "concise", "sweep"])
def test_a_replayed_step_equals_the_eager_one(graph_device, name):
    eager, replayed = (trained(name, device=graph_device, compile=flag) for flag in (False, True))
    assert eager.config["momentum"] and eager.config["schedule"] == "cosine"
    exact = graph_device == "cpu"
    torch.testing.assert_close(replayed.weight, eager.weight, atol=0 if exact else 1e-5, rtol=0)
    if exact:  # one capture a rate, and the short batch outside it
        assert scores(replayed) == scores(eager)
        assert [graph.replays for graph in graph_stand_in.Recording.made] == [
            7 if name == "sweep" else 8
        ] * 3


@pytest.mark.parametrize("fault", ["a stale rate", "a moved buffer", "warm-up kept"])
def test_the_stand_in_shows_a_wrong_capture(graph_device, monkeypatch, fault):
    step = graphs.Replayed.step

    def spoilt(self, X, y):
        if fault == "a stale rate" and self.rate:
            self.rate = self.learner.rate()
        if fault == "a moved buffer":
            self.batch = [tensor.clone() for tensor in self.batch]
        return step(self, X, y)

    monkeypatch.setattr(graphs.Replayed, "step", spoilt)
    if fault == "warm-up kept":
        monkeypatch.setattr("d2l_softmax.engine.learners.Scratch.state", lambda self: [])
    eager, replayed = (trained("scratch", device=graph_device, compile=c) for c in (False, True))
    assert (replayed.weight - eager.weight).abs().max() > 1e-3


def test_compile_on_a_cpu_says_so_and_runs_eagerly(caplog):
    assert scores(d2l.train(**QUICK, compile=True, device="cpu")) == scores(
        d2l.train(**QUICK, device="cpu")
    )
    assert "run eagerly" in caplog.text


def test_full_precision_leaves_an_inherited_setting_inherited():
    matmul = torch.backends.cuda.matmul
    with torch.backends.flags(fp32_precision="tf32"):
        with devices.full_precision():
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"
    assert matmul.fp32_precision == "none"
