"""The book's code runs on `import d2l_softmax as d2l`."""

import pytest
import torch
from pytest import approx
from torch import nn

import d2l_softmax as d2l
import scratch


@pytest.fixture
def loaders(offline):
    yield d2l.load_data_fashion_mnist(256)
    d2l.plt.close("all")


def plotted():
    return [value for line in d2l.plt.gca().lines for value in line.get_ydata()]


def test_every_kind_of_loss_and_updater_gives_one_curve(loaders):
    W, b = torch.zeros(784, 10, requires_grad=True), torch.zeros(10, requires_grad=True)
    torch.manual_seed(0)
    d2l.train_ch3(
        lambda X: scratch.softmax(X.reshape(-1, 784) @ W + b),
        *loaders,
        scratch.cross_entropy,
        2,
        lambda batch_size: d2l.sgd([W, b], 0.1, batch_size),
    )
    by_hand = plotted()
    assert by_hand[1] < by_hand[0] and by_hand[-1] > 0.6
    for reduction in "none", "mean", "sum":
        net = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))
        for param in net.parameters():
            nn.init.zeros_(param)
        torch.manual_seed(0)
        optimizer = torch.optim.SGD(net.parameters(), 0.1)
        d2l.train_ch3(net, *loaders, nn.CrossEntropyLoss(reduction=reduction), 2, optimizer)
        assert plotted() == approx(by_hand, abs=1e-3)


def test_any_network_is_evaluated_without_dropout(loaders):
    net = nn.Sequential(nn.Conv2d(1, 2, 5, 4), nn.Flatten(), nn.Dropout(0.9), nn.Linear(72, 10))
    assert len({d2l.evaluate_accuracy(net.train(), loaders[1]) for _ in range(3)}) == 1
    d2l.use_svg_display()
    d2l.predict_ch3(net, loaders[1], 4)
    titles = [ax.get_title().split("\n")[0] for ax in d2l.plt.gcf().axes]
    assert titles == ["ankle boot", "pullover", "trouser", "trouser"]


def test_a_shuffled_epoch_has_every_row_once_in_a_new_order(loaders):
    first, second = (torch.cat([X.sum((1, 2, 3)) for X, _ in loaders[0]]) for _ in range(2))
    assert torch.equal(first.sort().values, second.sort().values) and not torch.equal(first, second)
