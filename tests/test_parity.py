"""The two tracks give the same numbers, on each device and in each dtype."""

import ast
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch import nn
from torch._subclasses import FakeTensorMode

import concise
import scratch

LOSSES = pytest.mark.parametrize("name", scratch.LOSSES)
N, D, C = 23, 7, 5


def problem(device="cpu", dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    shapes = (C, D), (C,), (N, D)
    W, b, X = (torch.randn(shape, generator=generator).to(device, dtype) for shape in shapes)
    return W, b, X, torch.randint(C, (N,), generator=generator).to(device)


def trainers(name, W, b, **options):
    return [t.Trainer(t.Model(W, b), t.LOSSES[name], **options) for t in (scratch, concise)]


def same(a, b, dtype=torch.float64):
    tolerance = 1e-5 if dtype == torch.float32 else 1e-12
    torch.testing.assert_close(a, b, atol=tolerance, rtol=tolerance / 10)


def test_both_tracks_have_the_same_losses():
    assert list(scratch.LOSSES) == list(concise.LOSSES)


@LOSSES
@pytest.mark.parametrize("scale", [1, 1000])
def test_losses_and_gradients(name, scale, device, dtype):
    W, b, X, y = problem(device, dtype)
    W, X = (W * scale).round(), X.round()  # exact logits, some of them on a kink
    ours, theirs = (trainer.gradients(X, y) for trainer in trainers(name, W, b.round()))
    torch.testing.assert_close(
        ours,
        theirs,
        **(
            {"atol": 1e-3, "rtol": 1e-5}
            if dtype == torch.float32
            else {"atol": 1e-12, "rtol": 1e-13}
        ),
    )


@LOSSES
@pytest.mark.parametrize("options", [{}, dict(weight_decay=0.3, momentum=0.9, cosine_epochs=4)])
def test_training_with_a_short_last_batch(name, options, device, dtype):
    W, b, X, y = problem(device, dtype)
    batches = list(zip(X.cpu().split(6), y.cpu().split(6)))
    ours, theirs = trainers(name, W, b, lr=0.02, **options)
    for _ in range(4):
        same(ours.epoch(batches), theirs.epoch(batches), dtype)
        same(ours.model.parameters(), list(theirs.model.parameters()), dtype)
    assert ours.model.W.dtype == dtype and not torch.equal(ours.model.W, W)


@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("soft", [False, True])
def test_probability_targets_and_smoothing(smoothing, soft, device, dtype):
    W, _, X, y = problem(device, dtype)
    O = (X @ W.T).requires_grad_()
    y = X[:, :C].softmax(1) if soft else y
    theirs = nn.CrossEntropyLoss(reduction="none", label_smoothing=smoothing)(O, y)
    ours = scratch.LOSSES["cross-entropy"](O.detach(), y, smoothing)
    same(ours, (theirs, torch.autograd.grad(theirs.sum(), O)[0]), dtype)


@given(arrays(float, (3, 4), elements=st.floats(-1e300, 1e300)))
def test_softmax_is_stable_at_any_finite_logits(O):
    O, y = torch.tensor(O), torch.tensor([0, 3, 1])
    same(scratch.softmax(O), O.softmax(1))
    loss, dO = scratch.LOSSES["cross-entropy"](O, y)
    same(loss, nn.CrossEntropyLoss(reduction="none")(O, y))
    same(dO.sum(1), torch.zeros(3).double())


@LOSSES
def test_a_stack_trains_like_its_members(name):
    W, b, X, y = problem()
    lrs, decays = torch.tensor([[0.01, 0.05], [0.5, 0]], dtype=W.dtype)[..., None, None]
    model = scratch.Model(W.repeat(2, 1, 1), b.repeat(2, 1, 1))
    stack = scratch.Trainer(model, scratch.LOSSES[name], lrs, decays, 0.9)
    losses, _ = stack.epoch([(X, y)] * 3)
    for k in range(2):
        solo = trainers(name, W, b, lr=float(lrs[k]), weight_decay=float(decays[k]), momentum=0.9)[
            1
        ]
        same(solo.epoch([(X, y)] * 3)[0], losses[k])
        same(solo.model.weight, model.W[k])


@pytest.mark.parametrize("form", ["naive", "vectorized"])
@pytest.mark.parametrize("kind, name", [("softmax", "cross-entropy"), ("svm", "hinge")])
def test_the_courses_functions_against_autograd(form, kind, name, device, dtype):
    W, b, X, y = problem(device, dtype)
    folded = torch.cat([W.T, b[None]]).requires_grad_()
    X = torch.cat([X, X.new_ones(N, 1)], 1)
    loss = concise.LOSSES[name](X @ folded, y) + 0.3 * folded.square().sum()
    ours = getattr(scratch, f"{kind}_loss_{form}")(folded.detach(), X, y, 0.3)
    same(ours, (loss, torch.autograd.grad(loss, folded)[0]), dtype)


@LOSSES
@pytest.mark.skipif(torch.__version__ < "2.11", reason="its fake tensors need a CUDA driver")
def test_scratch_stays_on_a_simulated_gpu(name):
    """Fake CUDA tensors raise on mixed devices, and on any read by the host."""
    with FakeTensorMode():
        W, b = torch.zeros(C, D, device="cuda"), torch.zeros(C, device="cuda")
        batch = torch.zeros(N, D, device="cuda"), torch.zeros(N, dtype=torch.long, device="cuda")
        model = scratch.Model(W, b)
        trainer = scratch.Trainer(
            model, scratch.LOSSES[name], b.new_ones(()), b.new_ones(()), 0.9, 3
        )
        assert all(value.is_cuda for value in trainer.epoch([batch] * 2))


@pytest.mark.parametrize("name", ["cross-entropy", "huber"])  # hinge has no meta kernel
def test_batches_follow_the_model_and_nothing_is_read_back(name):
    """The meta device holds no values, so a read by the host raises."""
    W, b, X, y = problem()
    for trainer in trainers(name, W.to("meta"), b.to("meta"), momentum=0.9, weight_decay=0.1):
        assert all(value.is_meta for value in trainer.epoch([(X, y)] * 2))


@pytest.mark.parametrize("track", [scratch, concise])
def test_import_rules(track):
    built_in = {"nn", "optim", "autograd", "func", "special", "requires_grad", "requires_grad_"}
    built_in |= {"softmax", "log_softmax", "logsumexp", "cross_entropy", "one_hot"}
    for path in Path(track.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for parts in (f"{prefix}{alias.name}".split(".") for alias in node.names):
                    assert parts[0] in {"torch", *sys.stdlib_module_names}, path
                    assert track is concise or not built_in & set(parts), path
            if track is scratch and isinstance(node, ast.Attribute):
                assert node.attr not in built_in, path
                assert node.attr != "backward" or "model" in ast.unparse(node.value), path
