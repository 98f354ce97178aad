"""`check` on a corpus of right functions in many styles, and of planted mistakes."""

import functools
import re
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from functions import ACCURACY, BOOK_SOFTMAX, ENTROPY, NUMPY, SGD, SOFTMAX, SVM
from helpers import ROOT, edit
from hypothesis import given
from hypothesis import strategies as st

import d2l_softmax as d2l
import scratch
from d2l_softmax.grader.findings import CODES

HALF = "reg * np.sum", "0.5 * reg * np.sum", "2 * reg", "reg"
LOG_AFTER = "-logp[range(N), y]", "-np.log(p[range(N), y])"


def checked(source, **options):
    scope = {"np": np, "torch": torch}
    exec(textwrap.dedent(source), scope)
    return d2l.check(list(scope.values())[-1], **options).results[0]


def codes(result):
    return {finding["code"] for finding in result.findings}


RIGHT = [
    (SOFTMAX, "penalty reg * sum(W^2)"),
    (SVM, "NumPy"),
    (edit(SOFTMAX, *HALF), "penalty 0.5 * reg * sum(W^2)"),
    (edit(SVM, *HALF), "penalty 0.5 * reg * sum(W^2)"),
    (edit(SOFTMAX, "X.T.dot(p) / N", "np.matrix(X).T * p / N"), "NumPy"),
    (edit(SOFTMAX, "return loss,", "print(loss); return np.array([loss]),"), "NumPy"),
    (edit(SOFTMAX, "X.dot(W)", "X.dot(W).astype(np.float32)"), "NumPy"),
    (
        edit(SOFTMAX, "W * W", "W[:-1] ** 2", "reg * W", "reg * np.r_[W[:-1], 0 * W[:1]]"),
        "bias row",
    ),
    (
        edit(
            SOFTMAX,
            "X.shape[0]",
            "X.shape[1]",
            "X.dot(W)",
            "W.dot(X).T",
            "X.T.dot(p)",
            "X.dot(p).T",
        ),
        "2015",
    ),
    (edit(SVM, "margin > 0", "margin >= 0"), "NumPy"),
    (
        """
        def svm_loss_vectorized(W, X, y, reg):
            S = W @ X
            M = np.maximum(0, S - S[y, np.arange(y.size)] + 1)
            M[y, np.arange(y.size)] = 0
            B = np.sign(M)
            B[y, np.arange(y.size)] = -B.sum(0)
            return M.sum() / y.size + reg / 2 * np.vdot(W, W), B @ X.T / y.size + reg * W
        """,
        "2015",
    ),
    (
        """
        def softmax_loss_naive(W, X, y, reg):
            W = W.detach().cuda().requires_grad_()
            loss = torch.nn.functional.cross_entropy(X.to("cuda") @ W, y) + reg * (W * W).sum()
            loss.backward()
            return loss, W.grad + torch.zeros(1, device="cuda")
        """,
        "torch",
    ),
    (
        """
        def my_loss(W, X, y, reg):
            Y = torch.eye(W.shape[1])[y]
            M = (X.mm(W) - (X.mm(W) * Y).sum(1, True) + 1).relu() * (1 - Y)
            B = (M > 0).float()
            dW = X.t().mm((B - Y * B.sum(1, True)).float())
            return M.sum() / len(X) + reg * W.norm() ** 2, dW / len(X) + 2 * reg * W
        """,
        "torch float32",
    ),
    (BOOK_SOFTMAX, "torch"),
    ("def softmax(z): return np.exp(z.T - np.logaddexp.reduce(z, 1)).T", "NumPy"),
    (ENTROPY, "one loss per example"),
    (edit(ENTROPY, "y])", "y]).mean()"), "the mean"),
    ("def cross_entropy(p, y): return -p.gather(1, y.view(-1, 1)).log()", "one loss per example"),
    ("def cross_entropy(p, t): return -np.log((p * t).sum(1))", "one-hot labels"),
    (
        "def cross_entropy(logits, y): return torch.nn.functional.cross_entropy(logits, y)",
        "logits in",
    ),
    (ACCURACY, "a count"),
    (edit(ACCURACY, "sum", "mean"), "a fraction"),
    ("def accuracy(p, y): return (p.argmax(dim=1) == y).float().mean().item()", "a fraction"),
    (SGD, "torch"),
    (edit(SGD, "p.grad.zero_()", "p.grad = None"), "torch"),
    (edit(SGD, ", batch_size", "", " / batch_size", ""), "no batch size"),
    (
        "def sgd(params, grads, lr): return [p - lr * g for p, g in zip(params, grads)]",
        "as an argument",
    ),
]

WARNED = [
    (edit(SOFTMAX, "s - s.max(axis=1, keepdims=True)", "s"), "no-max-shift"),
    (edit(SOFTMAX, "s.max(axis=1, keepdims=True)", "s.max()"), "global-max"),
    (edit(SOFTMAX, *LOG_AFTER), "log-after-softmax"),
    (
        edit(SOFTMAX, *LOG_AFTER, "s - s.max(axis=1, keepdims=True)", "s"),
        "no-max-shift log-after-softmax",
    ),
    (edit(SOFTMAX, "-logp[range(N), y]", "-np.log(p[range(N), y] + 1e-8)"), "clipped"),
    (edit(SOFTMAX, "X.dot(W)", "X.dot(W).squeeze()"), "edge-case"),
    (edit(BOOK_SOFTMAX, " - X.max(1, keepdim=True).values", ""), "no-max-shift"),
    (edit(BOOK_SOFTMAX, "X.max(1, keepdim=True).values", "X.max()"), "global-max"),
    (edit(BOOK_SOFTMAX, "X - X.max(1, keepdim=True).values", "X.clamp(-80, 80)"), "unstable"),
    (edit(ENTROPY, "y])", "y].clamp(1e-7))"), "clipped"),
    (edit(ENTROPY, "y])", "y]).detach()"), "no-autograd"),
    ("def cross_entropy(p, y): return -(np.eye(p.shape[1])[y] * np.log(p)).sum(1)", "unstable"),
    (edit(SGD, "p.grad.zero_()", ""), "grad-not-cleared"),
]

WRONG = [
    (edit(SOFTMAX, "2 * reg", "reg"), "penalty-factor"),
    (edit(SVM, "reg * np.sum", "0.5 * reg * np.sum"), "penalty-factor"),
    (
        edit(SOFTMAX, "reg * np.sum", "2 * reg * np.sum", "2 * reg * W", "4 * reg * W"),
        "penalty-factor",
    ),
    (edit(SOFTMAX, " + 2 * reg * W", ""), "penalty-missing-gradient"),
    (edit(SOFTMAX, " + reg * np.sum(W * W)", ""), "penalty-missing-loss"),
    (edit(SOFTMAX, "2 * reg * W", "2 * reg * W / N"), "penalty-divided-by-n"),
    (
        edit(SVM, "np.sum(W * W)", "np.sum(W * W) / N", "reg * W", "reg * W / N"),
        "penalty-divided-by-n",
    ),
    (edit(SOFTMAX, "2 * reg * W", "2 * reg * W * N"), "penalty-times-n"),
    (edit(SOFTMAX, "2 * reg * W", "2 * reg * W.sum()"), "wrong-penalty"),
    (edit(SOFTMAX, "dot(p) / N", "dot(p)"), "missing-mean"),
    (edit(SOFTMAX, ".sum() / N", ".mean() / N"), "double-mean"),
    (edit(SVM, "dW / N", "dW / W.shape[1]"), "wrong-divisor"),
    (edit(SOFTMAX, "X.T.dot", "-X.T.dot"), "wrong-sign"),
    (edit(SOFTMAX, "-logp[", "logp["), "wrong-sign"),
    (edit(SOFTMAX, ".sum() / N", ".sum() / N / np.log(2)"), "wrong-factor"),
    (edit(SOFTMAX, "p[range(N), y] -= 1", ""), "missing-one-hot"),
    (edit(SOFTMAX, "axis=1", "axis=0"), "wrong-axis"),
    (
        edit(SOFTMAX, "s = X.dot(W)", "s = np.exp(X.dot(W)); s /= s.sum(1)[:, None]"),
        "softmax-twice",
    ),
    (edit(SOFTMAX, "-logp[range(N), y].sum()", "-logp[:, y].sum() / N"), "wrong-index"),
    (edit(SVM, "j != y[i] and ", ""), "hinge-true-class"),
    (edit(SVM, " + 1", ""), "hinge-margin"),
    (edit(SVM, " and margin > 0", ""), "hinge-no-max"),
    (edit(SVM, "dW[:, y[i]] -= X[i]", ""), "missing-one-hot"),
    (edit(SVM, "        dW[:, y[i]] -=", "dW[:, y[i]] -="), "hinge-count"),
    (edit(SVM, "dW[:, j] +=", "dW[:, j] ="), "wrong-gradient"),
    (
        edit(SOFTMAX, "dot(p) / N", "dot(-p)", "2 * reg", "reg"),
        "wrong-sign missing-mean penalty-factor",
    ),
    (edit(SOFTMAX, "X.T.dot(p) / N + 2 * reg * W", "p.T.dot(X)"), "wrong-shape"),
    (edit(SOFTMAX, "return loss,", "return"), "wrong-shape"),
    (edit(SOFTMAX, "return", "y -= 1; return"), "changed-input"),
    (edit(SOFTMAX, "X.dot(W)", "X.dott(W)"), "exception"),
    (edit(BOOK_SOFTMAX, "(1, keep", "(0, keep"), "wrong-axis"),
    (edit(SOFTMAX, ", keepdims=True", ""), "missing-keepdims"),
    (edit(BOOK_SOFTMAX, ", keepdim=True", ""), "missing-keepdims"),
    (edit(BOOK_SOFTMAX, "sum(1, keepdim=True)", "sum(1)"), "missing-keepdims"),
    (edit(BOOK_SOFTMAX, " / E.sum(1, keepdim=True)", ""), "not-normalised"),
    (edit(BOOK_SOFTMAX, "    E =", "    X -= X.amax(1, True)\n    E ="), "changed-input"),
    (edit(ENTROPY, "-torch", "torch"), "wrong-sign"),
    (edit(ENTROPY, "y])", "y]).sum()"), "missing-mean"),
    (edit(ENTROPY, "torch.log", ""), "missing-log"),
    (edit(ENTROPY, "(y_hat[", "(y_hat.softmax(1)["), "softmax-twice"),
    (edit(ACCURACY, "==", "!="), "counts-mistakes"),
    (edit(ACCURACY, "argmax", "argmin"), "wrong-index"),
    (edit(ACCURACY, "== y", ">= y"), "wrong-value"),
    (edit(SGD, " / batch_size", ""), "missing-mean"),
    (edit(SGD, "-=", "+="), "wrong-sign"),
    (edit(SGD, "lr * ", ""), "missing-lr"),
    (edit(SGD, "p -= lr", "q = p - lr"), "no-update"),
    (edit(SGD, "    p.grad.zero_()", "p.grad.zero_()"), "grad-partly-cleared"),
]

UNFILLED = [
    "def softmax_loss_naive(W, X, y, reg): return 0.0, np.zeros_like(W)",
    edit(SVM, "dW / N + 2 * reg * W", "0 * dW"),
    "def softmax(X): pass",
    "def accuracy(y_hat, y): raise NotImplementedError",
    "def sgd(params, lr, batch_size): ...",
]


@pytest.mark.parametrize("source, convention", RIGHT, ids=range(len(RIGHT)))
def test_right_functions_pass(source, convention):
    result = checked(source)
    assert result.findings == [] and convention in "; ".join(result.conventions)


@pytest.mark.parametrize("source, expected", WARNED + WRONG, ids=[c for _, c in WARNED + WRONG])
def test_each_mistake_is_named_and_nothing_else(source, expected):
    result = checked(source)
    assert codes(result) == set(expected.split())
    assert result.verdict == ("warn" if (source, expected) in WARNED else "fail")


@pytest.mark.parametrize("source", UNFILLED, ids=range(len(UNFILLED)))
def test_templates_are_todo(source):
    assert checked(source).verdict == "todo"


@given(st.floats(1.002, 3), st.sampled_from([".sum() / N", "dot(p) / N", "2 * reg", "+ reg"]))
def test_any_stray_factor_fails(factor, term):
    assert checked(edit(SOFTMAX, term, f"{term} * {factor}")).verdict == "fail"


def test_a_finding_has_a_sentence_and_an_input_that_shows_it():
    (finding,) = checked(edit(SOFTMAX, "2 * reg", "reg")).findings
    assert "half of what your loss implies" in finding["message"]
    W = np.array(finding["example"]["input"]["W"])
    assert np.allclose([finding["example"][name] for name in ("expected", "got")], [2 * W, W])


def test_kind_settles_an_unusual_function():
    function = functools.partial(lambda a, b, c: (a.argmax(1) == b).sum() * c, c=1)
    assert d2l.check(function, kind="accuracy").verdict == "pass"


def test_the_projects_own_functions_pass():
    files = [f"{scratch.__path__[0]}/{name}.py" for name in ("cs231n", "model", "losses", "train")]
    results = d2l.check(*files, scratch.accuracy).results
    assert [row.verdict for row in results] == ["pass"] * 8


FILES = {
    "past": ("from past.builtins import xrange\n" + NUMPY + edit(SVM, "range", "xrange"), ""),
    "python_2": (
        NUMPY
        + edit(SVM, "range", "xrange", "    return", "    print 'loss', loss  # !\n    return"),
        "",
    ),
    "tabs": (NUMPY + edit(SVM, "        s =", "\ts ="), ""),
    "old_numpy": (NUMPY + edit(SOFTMAX, "/ N", "/ np.float(N)"), ""),
    "unused": ("import not_installed\nfrom nor.this import one\n" + NUMPY + SOFTMAX, ""),
    "helper": (
        NUMPY + "def softmax(v): return v\n" + edit(SOFTMAX, "dot(W)", "dot(softmax(W))"),
        "",
    ),
    "main": (NUMPY + SOFTMAX + "if __name__ == '__main__':\n    input()\n", ""),
    "random": (NUMPY + SOFTMAX, ""),
    "no_data": (NUMPY + "data = open('missing')\nprint(data)\n" + SOFTMAX, "skipped-line"),
    "exits": (NUMPY + SOFTMAX + "import sys; sys.exit(0)\n", "exception"),
    "crashes": (NUMPY + "import os\n" + edit(SVM, "return", "os._exit(3); return"), "crash"),
    "hangs": (
        NUMPY + edit(SOFTMAX, "    return", "    while True: pass\n    return") + SVM,
        "timeout",
    ),
    "typo": (NUMPY + edit(SOFTMAX, "reg):", "reg)"), "syntax-error"),
    "other": ("open('ran', 'w')\n", "no-function"),
}


def test_a_folder_of_files_as_they_are():
    for name, (source, _) in FILES.items():
        Path(f"{name}.py").write_text(source)
    result = d2l.check(".", timeout=4)
    found = {
        Path(name).stem: " ".join(set().union(*map(codes, file.results)))
        for name, file in result.files().items()
    }
    assert found == {name: expected for name, (_, expected) in FILES.items()}
    assert [row.verdict for row in result.files()["hangs.py"].results] == ["fail", "pass"]
    assert result.summary() == {"pass": 8, "warn": 1, "unjudged": 0, "todo": 0, "fail": 5}
    assert sorted(path.stem for path in Path().iterdir()) == sorted(FILES)


def test_one_function_of_a_file_from_the_command_line(python):
    Path("mine.py").write_text(
        NUMPY + SVM + edit(SOFTMAX, "softmax_loss_vectorized", "f", "y] -=", "k] -=")
    )
    result = python("-X", "importtime", "-m", "d2l_softmax", "check", "mine.py:f")
    assert result.returncode == 1 and "line 22 raised NameError" in result.stdout
    assert "torch" not in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("systems, programs", [(2**24, 2**24), (2**30, 2**28)])
def test_the_tighter_limit_on_file_size_holds(python, systems, programs):
    demand = f"import resource as r\nassert r.getrlimit(r.RLIMIT_FSIZE)[1] == {programs}\n"
    Path("mine.py").write_text(NUMPY + demand + SVM)
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({systems}, {systems}))"
    result = python("-c", f"from d2l_softmax import cli; {limit}; cli.main()", "check", "mine.py")
    assert result.returncode == 0, result.stdout


def test_the_docs_list_every_code_and_no_other():
    docs = (ROOT / "docs/findings.md").read_text("utf-8")
    cells = re.findall(r"(?m)^\| (`.*?) \|", docs)
    assert set(re.findall("`(.*?)`", " ".join(cells))) == set(CODES)
