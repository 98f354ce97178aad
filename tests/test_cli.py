"""The command line: JSON keys, exit statuses and one-line errors."""

import json
from pathlib import Path

import pytest


def test_help_imports_nothing_heavy(python):
    result = python("-X", "importtime", "-m", "d2l_softmax", "compare", "--help")
    assert "--weight-decay" in result.stdout
    assert not any(name in result.stderr for name in ("torch", "numpy", "matplotlib"))


def test_training_scratch_imports_no_more_than_it_needs(python):
    result = python("-X", "importtime", "-m", "d2l_softmax", "train", "--data", "sample", "--json")
    assert len(json.loads(result.stdout)["history"]) == 10
    assert not any(name in result.stderr for name in ("torchvision", "torch._dynamo", "pyplot"))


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
