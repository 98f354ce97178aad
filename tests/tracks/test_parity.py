"""The two tracks give the same numbers, on each device and in each dtype."""

import ast
import sys
from pathlib import Path

import pytest
import second_device
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch import nn
from torch.utils._pytree import tree_map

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
    a, b = tree_map(lambda tensor: tensor.detach().cpu(), (a, b))
    torch.testing.assert_close(a, b, atol=tolerance, rtol=tolerance / 10)


def test_both_tracks_have_the_same_losses():
    assert list(scratch.LOSSES) == list(concise.LOSSES)


@LOSSES
@pytest.mark.parametrize("scale", [1, 1000])
def test_losses_and_gradients(name, scale, device, dtype):
    W, b, X, y = problem(device, dtype)
    W, X = (W * scale).round(), X.round()  # exact logits, some of them on a kink
    ours, theirs = (trainer.gradients(X, y) for trainer in trainers(name, W, b.round()))
    same(ours, theirs, dtype)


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
    ours = scratch.more.smoothed_loss(O.detach(), y, smoothing)
    same(concise.more.smoothed_loss(O, y, smoothing), theirs.mean(), dtype)
    same(ours, (theirs, torch.autograd.grad(theirs.sum(), O)[0]), dtype)


@given(arrays(float, (3, 4), elements=st.floats(-1e300, 1e300)))
def test_softmax_is_stable_at_any_finite_logits(O):
    O, y = torch.tensor(O), torch.tensor([0, 3, 1])
    same(scratch.softmax(O), O.softmax(1))
    loss, dO = scratch.LOSSES["cross-entropy"](O, y)
    same(loss, nn.CrossEntropyLoss(reduction="none")(O, y))
    same(dO.sum(1), torch.zeros(3).double())


@LOSSES
def test_int32_labels_count_as_int64(name, device):
    W, b, X, y = problem(device)
    for trainer in trainers(name, W, b):
        same(trainer.gradients(X, y.int()), trainer.gradients(X, y))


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
def test_batches_follow_the_model_and_nothing_is_read_back(name, sim):
    W, b, X, y = problem()
    for trainer in trainers(name, W.to(sim), b.to(sim), momentum=0.9, weight_decay=0.1):
        second_device.COUNTS.clear()
        assert all(value.device.type == sim for value in trainer.epoch([(X, y)] * 2))
        assert second_device.COUNTS["reads"] == 0 < second_device.COUNTS["kernels"]


def test_the_second_device_refuses_to_mix(sim):
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device=sim) + torch.ones(2)


@pytest.mark.parametrize("track", [scratch, concise])
def test_import_rules(track):
    built_in = {"nn", "optim", "autograd", "func", "special", "requires_grad", "requires_grad_"}
    built_in |= {"softmax", "log_softmax", "logsumexp", "cross_entropy", "one_hot"}
    for path in Path(track.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for parts in (f"{prefix}{alias.name}".split(".") for alias in node.names):
                    assert parts[0] in {"torch", *sys.stdlib_module_names}, path
                    assert track is concise or not built_in & set(parts), path
            if track is scratch and isinstance(node, ast.Attribute):
                assert node.attr not in built_in, path
                assert node.attr != "backward" or "model" in ast.unparse(node.value), path
