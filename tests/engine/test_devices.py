"""Every command on a second device, and what is said of one that cannot serve."""

import pytest
import second_device
import torch
from helpers import scores

import d2l_softmax as d2l
from d2l_softmax.data import loaders
from d2l_softmax.engine import devices, problem, speed
from d2l_softmax.engine.problem import Workload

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


@pytest.mark.parametrize(
    "workload, options, takes_the_gpu",
    [
        (Workload(may_replay=True), {}, False),
        (Workload(may_replay=True), dict(compile=True), True),
        (Workload(may_replay=True), dict(epochs=1000), True),
        (Workload(may_replay=True), dict(epochs=1000, compile=False), False),
        (Workload(models=100, may_replay=True), {}, True),
        (Workload(), dict(epochs=1000), False),
        (Workload(), dict(epochs=1000, batch_size=5000), True),
    ],
)
def test_auto_leaves_small_work_to_the_cpu(monkeypatch, caplog, workload, options, takes_the_gpu):
    asked = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        devices, "choose", lambda name, _: asked.append(name) or torch.device("cpu")
    )
    problem.Problem("sample", workload, **options)
    assert asked == ["auto" if takes_the_gpu else "cpu"]
    assert ("faster on work this small" in caplog.text) != takes_the_gpu


def test_full_precision_leaves_an_inherited_setting_inherited():
    matmul = torch.backends.cuda.matmul
    with torch.backends.flags(fp32_precision="tf32"):
        with devices.full_precision():
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"
    assert matmul.fp32_precision == "none"
