"""`compare(gradient=)` on handwritten gradients in NumPy and torch."""

import numpy as np
import pytest
import torch
from helpers import edit

import d2l_softmax as d2l

NUMPY = """
def gradient(W, b, X, y):
    N = len(y)
    S = X @ W + b
    S = S - S.max(axis=1, keepdims=True)
    log_P = S - np.log(np.exp(S).sum(axis=1, keepdims=True))
    dS = np.exp(log_P)
    dS[np.arange(N), y] -= 1
    return -log_P[np.arange(N), y].mean(), X.T @ dS / N, dS.sum(0) / N
"""
TORCH = """
def gradient(W, b, X, y):
    Y = torch.eye(len(b))[y]
    log_P = (X.mm(W) + b).log_softmax(1)
    dS = (log_P.exp() - Y) / len(y)
    return -(Y * log_P).sum(1).mean(), X.t().mm(dS), dS.sum(0, keepdim=True)
"""


def compare(source, data="sample", **options):
    scope = {"np": np, "torch": torch}
    exec(source, scope)
    return d2l.compare(data, gradient=scope["gradient"], **{"epochs": 1, "save": False} | options)


@pytest.mark.parametrize("source", [NUMPY, TORCH], ids=["NumPy", "torch"])
def test_a_right_gradient_trains_as_pytorch_does(source):
    result = compare(source, epochs=2, momentum=0.5, weight_decay=1e-3, save=True)
    assert result.agree and result.findings == [] and len(result.differences["grad"]) == 40
    yours, theirs = (run.history[-1] for run in result.runs.values())
    assert (
        yours["test_loss"] == pytest.approx(theirs["test_loss"], abs=1e-4)
        and yours["test_acc"] > 0.6
    )
    assert "agree at all 40 steps" in str(result)
    assert d2l.plot(result.folder, figure="steps").path.exists()


@pytest.mark.parametrize(
    "changes, code",
    [
        (("dS / N", "dS"), "missing-mean"),
        (("X.T @", "-X.T @"), "wrong-sign"),
        (("dS.sum(0)", "dS.sum()"), "wrong-axis"),
        (("axis=1", "axis=0"), "wrong-axis"),
        (("dS[np.arange(N), y] -= 1", ""), "missing-one-hot"),
        ((" + b", ""), "missing-bias"),
        ((", keepdims=True", ""), "missing-keepdims"),
        (("X.T @ dS", "dS.T @ X"), "wrong-shape"),
        ((", dS.sum(0) / N", ""), "wrong-shape"),
        (("    N =", "    X *= 1.0001\n    N ="), "changed-input"),
        (("dS / N", "dS / min(N, 100)"), "wrong-gradient"),  # which only training shows
    ],
    ids=str,
)
def test_each_mistake_is_named(changes, code):
    result = compare(edit(NUMPY, *changes))
    assert result.agree is False and code in result.row.codes and f"{code}: " in str(result)


def test_an_unstable_gradient_agrees_with_a_warning_until_it_overflows(iris):
    unshifted = edit(NUMPY, "S - S.max(axis=1, keepdims=True)", "S.astype(np.float32)")
    assert "warning, no-max-shift" in str(compare(unshifted, iris))
    assert "infinite-loss" in compare(unshifted, lr=30).row.codes


def test_bad_arguments():
    for wrong in dict(gradient=3), dict(gradient=len, net=len), dict(gradient=len, loss="hinge"):
        with pytest.raises(d2l.InputError):
            d2l.compare("sample", **wrong)
