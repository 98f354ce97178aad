"""The command line: JSON keys, exit statuses and one-line errors."""

import codecs
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import d2l_softmax
import scratch
from d2l_softmax.engine import process


def test_help_imports_nothing_heavy(python):
    result = python("-X", "importtime", "-m", "d2l_softmax", "compare", "--help")
    assert "--weight-decay" in result.stdout
    assert not any(name in result.stderr for name in ("torch", "numpy", "matplotlib"))


def test_training_scratch_imports_no_more_than_it_needs(python):
    result = python("-X", "importtime", "-m", "d2l_softmax", "train", "--data", "sample", "--json")
    assert len(json.loads(result.stdout)["history"]) == 10
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "torch" in imported and not imported & {"torchvision", "pandas", "matplotlib.pyplot"}


def test_the_help_names_every_loss(run):
    _, out, _ = run("train --help")
    assert [name for name in scratch.LOSSES if name not in out] == []


def test_only_the_concise_track_needs_torchs_compiler_and_the_command_puts_it_off(python):
    def loads_it(*arguments):
        result = python("-X", "importtime", *arguments)
        assert result.returncode == 0
        return "torch._dynamo.eval_frame" in result.stderr

    call = "import d2l_softmax; d2l_softmax.train('sample', track={!r}, epochs=1, save=False)"
    assert loads_it("-c", call.format("concise")) and not loads_it("-c", call.format("scratch"))
    is_tested = process.torch_release() in process.TESTED_RELEASES
    command = "-m d2l_softmax train --data sample --epochs 1 --track concise"
    assert loads_it(*command.split()) != is_tested


@pytest.mark.parametrize(
    "line, keys",
    [
        ("compare --data sample --epochs 1", "data agree max_loss_diff max_grad_diff runs"),
        ("train --track concise --data sample --epochs 1", "data track device config history"),
        ("sweep --data sample --epochs 1 --lr 0.01,0.1 --weight-decay 0", "results best seconds"),
        ("gradcheck --data sample", "ok results"),
        ("evaluate {run}", "accuracy classes confusion"),
        ("predict {run} sample", "predictions"),
        ("plot {run}", "file"),
    ],
)
def test_json(run, sample_run, line, keys):
    status, out, _ = run(line.format(run=sample_run.folder) + " --json")
    assert status == 0 and set(keys.split()) <= json.loads(out).keys()


def test_a_learners_own_scratch_py_is_neither_run_nor_hidden(python):
    for name in "scratch", "concise":
        Path(f"{name}.py").write_text("print('mine')")
    result = python("-m", "d2l_softmax", "compare", "--data", "sample", "--epochs", "1")
    assert (result.returncode, result.stderr) == (0, "") and "mine" not in result.stdout
    assert python("-c", "from d2l_softmax import sgd; import scratch").stdout == "mine\n"


def test_a_notebooks_backend_and_a_narrow_console_break_nothing(python, monkeypatch, sample):
    names = np.array(["猫", "狗"])[sample.test.y[:40] % 2]
    np.savez("pets.npz", x=sample.test.X[:40], y=names)
    d2l_softmax.train("pets.npz", epochs=1, out="run")
    monkeypatch.setenv("MPLBACKEND", "module://not_installed_here")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    result = python("-m", "d2l_softmax", "predict", "run", "pets.npz", "--csv")
    assert result.returncode == 0 and "p(猫)" in result.stdout
    assert "Glyph" not in result.stderr and result.stderr.count("\n") <= 1


def test_redirected_output_is_utf_8_and_a_saved_csv_is_marked_for_excel(monkeypatch):
    names = np.array(["猫", "狗"] * 20)
    np.savez("pets.npz", x=np.arange(40.0)[:, None] % 2, y=names)
    d2l_softmax.train("pets.npz", epochs=1, out="run")
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    for name, value in dict(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0").items():
        monkeypatch.setenv(name, value)  # Linux's nearest thing to a code page
    command = [sys.executable, "-m", "d2l_softmax", "predict", "run", "pets.npz"]
    assert "猫" in subprocess.check_output([*command, "--out", "out"]).decode()
    with open("redirected.csv", "wb") as file:
        subprocess.run([*command, "--csv"], stdout=file, check=True)
    marked = codecs.BOM_UTF8 + subprocess.check_output([*command, "--csv"])
    assert Path("redirected.csv").read_bytes() == Path("out/predictions.csv").read_bytes() == marked


@pytest.mark.parametrize(
    "fault",
    [lambda: torch.empty(2**60, dtype=torch.uint8), lambda: np.empty(2**60, np.uint8), None],
    ids=["torch", "NumPy", "CUDA"],
)
def test_no_memory_is_one_line_and_keeps_the_epochs(run, monkeypatch, fault):
    def schedule(trainer):
        trainer.epochs_done += 1
        if trainer.epochs_done == 3:
            raise fault() if fault else torch.OutOfMemoryError("CUDA out of memory. Tried\n...")

    monkeypatch.setattr(scratch.Trainer, "schedule", schedule)
    status, _, err = run("train --data sample --out out")
    assert status == 2 and err.startswith("error: out of memory") and err.count("\n") == 1
    assert len(d2l_softmax.load("out").history) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_one_line_and_spares_the_earlier_run(python):
    d2l_softmax.train("sample", epochs=1, out="out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (9000, 9000))"
    program = f"from d2l_softmax import cli, plots, runs; {limit}; cli.main()"
    result = python("-Bc", program, "train", "--data", "sample", "--out", "out")
    assert result.returncode == 2 and result.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_divergence_exits_1_with_valid_json(run):
    status, out, _ = run("compare --data sample --loss squared --lr 5 --json")
    assert status == 1 and "NaN" not in out and "Infinity" not in out
    assert json.loads(out)["runs"]["scratch"]["status"] == "diverged"


@pytest.mark.parametrize(
    "line, cause",
    [
        ("train --lr -1", "--lr must be above 0"),
        ("train --lr nan", "--lr"),
        ("train --epochs 0", "--epochs"),
        ("train --batch-size many", "--batch-size"),
        ("train --momentum 1", "--momentum"),
        ("train --track fast", "scratch, concise"),
        ("train --loss log", "cross-entropy, hinge"),
        ("train --loss hinge --label-smoothing 0.1", "cross-entropy"),
        ("train --reg 1 --weight-decay 1", "not both"),
        ("train --device cuda:99", "cuda:99 is not available"),
        ("train --device meta", "not available"),
        ("train --data nowhere.csv", "no such file"),
        ("train --data sample --validation 6000", "cannot hold out"),
        ("train --data sample --out file/run", "cannot save"),
        ("sweep --lr 0.1,,3", "--lr"),
        ("sweep --validation 0", "--validation"),
        ("evaluate .", "not a run"),
        ("plot", "needs one or more runs"),
        ("check nowhere.py", "no such file"),
        ("trian", "No such command"),
    ],
)
def test_bad_input_gets_one_line(run, line, cause):
    Path("file").touch()
    status, out, err = run(line)
    assert (status, out) == (2, "") and err.count("\n") == 1 and cause in err
    assert [path.name for path in Path().iterdir()] == ["file"]
