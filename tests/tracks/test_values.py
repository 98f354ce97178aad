"""Values that d2l and CS231n publish, or that arithmetic settles."""

import math

import pytest
import torch
from pytest import approx
from torch import tensor

import concise
import scratch

TRACKS = pytest.mark.parametrize("track", [scratch, concise], ids=["scratch", "concise"])
COURSE = [
    scratch.softmax_loss_naive,
    scratch.softmax_loss_vectorized,
    scratch.svm_loss_naive,
    scratch.svm_loss_vectorized,
]


def mean_loss(track, name, O, y, **options):
    result = track.LOSSES[name](torch.as_tensor(O), torch.as_tensor(y), **options)
    return float(result[0].mean() if track is scratch else result)


def test_the_books_probabilities():
    y_hat, y = tensor([[0.1, 0.3, 0.6], [0.3, 0.2, 0.5]]), tensor([0, 2])
    assert scratch.cross_entropy(y_hat, y).tolist() == approx([2.3026, 0.6931], abs=1e-4)
    assert scratch.accuracy(y_hat, y) == 1
    assert scratch.accuracy(y_hat.argmax(1), y) == 1


@TRACKS
def test_the_courses_examples(track):
    assert mean_loss(track, "hinge", [[-2.85, 0.86, 0.28]], [2]) == approx(1.58)
    assert mean_loss(track, "cross-entropy", [[-2.85, 0.86, 0.28]], [2]) == approx(1.0402, abs=1e-4)
    assert mean_loss(track, "hinge", [[13.0, -7, 11]], [0], margin=10) == approx(8)


def test_softmax():
    assert scratch.softmax(tensor([[123.0, 456, 789]])).tolist() == [[0, 0, 1]]
    P = scratch.softmax(tensor([[1, -2, 0], [0.5, -1, 0]]))
    assert P.flatten().tolist() == approx([0.7054, 0.0351, 0.2595, 0.5465, 0.122, 0.3315], abs=1e-4)


def test_entropy_is_in_nats():
    P = tensor([[0.25, 0.25, 0.25, 0.25], [1, 0, 0, 0], [0.5, 0.5, 0, 0]])
    assert scratch.entropy(P).tolist() == approx([math.log(4), 0, math.log(2)])


def test_one_hot():
    assert scratch.one_hot(tensor([2, 0]), 3).tolist() == [[0, 0, 1], [1, 0, 0]]


@TRACKS
@pytest.mark.parametrize("N", [1, 7, 256])
@pytest.mark.parametrize("name, expected", [("cross-entropy", 2.302585), ("hinge", 9)])
def test_zero_weights(track, N, name, expected):
    model = track.Model(torch.zeros(10, 4), torch.zeros(10))
    batch = torch.rand(N, 4), torch.arange(N) % 10
    assert float(track.evaluate(model, track.LOSSES[name], [batch])[0]) == approx(expected)


@pytest.mark.parametrize("function", COURSE[:2])
def test_the_penalty_is_reg_times_the_sum_of_squares(function):
    W, X = torch.ones(3073, 10).double(), torch.linspace(-1, 2, 3 * 3073).view(3, -1).double()
    assert float(function(W, X, tensor([1, 5, 9]), 2.5e4)[0]) == approx(768250002.302585, abs=1e-5)


@TRACKS
@pytest.mark.parametrize(
    "O, y, expected",
    [
        ([[200.0, 0]], [1], 200),
        ([[1000.0, 1000], [0, 0]], [0, 1], math.log(2)),
        ([[0, -math.inf]], [0], 0),
        ([[3e38, -3e38]], [0], 0),
    ],
)
def test_extreme_logits(track, O, y, expected):
    assert mean_loss(track, "cross-entropy", O, y) == approx(expected)


@pytest.mark.parametrize("function", COURSE[:2])
def test_the_courses_softmax_at_extreme_logits(function):
    loss, dW = function(tensor([[200.0, 0]]), tensor([[1.0]]), tensor([1]), 0)
    assert loss == 200 and dW.tolist() == [[1, -1]]


@TRACKS
@pytest.mark.parametrize("copies", [1, 4])
def test_one_update(track, copies):
    model = track.Model(torch.zeros(2, 2), torch.zeros(2))
    track.Trainer(model, lr=0.1).step(tensor([[1.0, 0]] * copies), tensor([0] * copies))
    assert list(model.parameters())[1].tolist() == approx([0.05, -0.05])


@TRACKS
def test_a_short_batch_weighs_less(track):
    X, y = tensor([[1.0, 0], [0, 1], [1, 0]]), tensor([0, 1, 1])
    model, loss = track.Model(torch.eye(2), torch.zeros(2)), track.LOSSES["cross-entropy"]
    mean, accuracy = track.evaluate(model, loss, zip(X.split(2), y.split(2)))
    assert float(accuracy) == approx(2 / 3)
    assert float(mean) == approx(math.log(1 + math.e) - 2 / 3)


@pytest.mark.parametrize("y", [[0, -1], [0, -2], [0, 3], [[0], [1]], [0]])
def test_bad_labels_never_give_a_number(y):
    O, y = torch.ones(2, 3), tensor(y)
    calls = [*scratch.LOSSES.values(), *concise.LOSSES.values()]
    calls += [scratch.cross_entropy, scratch.accuracy]
    calls += [lambda O, y, f=f: f(torch.eye(3), O, y, 0) for f in COURSE]
    for call in calls:
        with pytest.raises((ValueError, IndexError, RuntimeError)):
            call(O, y)


def test_smoothed_labels_keep_their_digits_at_large_logits():
    generator = torch.Generator().manual_seed(0)
    O, y = 1000 + torch.randn(99, 7, generator=generator), torch.arange(99) % 7
    exact = torch.nn.functional.cross_entropy(O.double(), y, reduction="none", label_smoothing=0.1)
    assert (scratch.more.smoothed_loss(O, y, 0.1)[0] - exact).abs().max() < 2e-6


@TRACKS
def test_the_chapters_trainer_takes_the_same_steps_as_the_one_with_options(track):
    batches, weights = [(torch.rand(5, 4), torch.arange(5) % 3)] * 3, []
    for Trainer in track.train.Trainer, track.Trainer:
        model = track.Model(torch.zeros(3, 4), torch.zeros(3))
        Trainer(model, lr=0.2).epoch(batches)
        weights.append(next(iter(model.parameters())))
    assert weights[0].any() and torch.equal(*weights)


def test_sgd_divides_and_clears():
    param = tensor([1.0, 2.0], requires_grad=True)
    param.grad = tensor([4.0, -8.0])
    scratch.sgd([param], 0.5, 4)
    assert param.tolist() == [0.5, 3] and param.grad.tolist() == [0, 0]
