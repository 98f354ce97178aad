"""A net, a loss and an updater as learners write them, right and with planted faults."""

import functools

import torch
import torch.nn.functional as F
from torch import nn

from d2l_softmax import book as d2l

each = nn.CrossEntropyLoss(reduction="none")


def surprise(y_hat, y):
    return -y_hat[range(len(y)), y].log()


def by_hand(device="cpu", bias=10, axis=1, update=None, loss=surprise, after=None):
    torch.manual_seed(0)
    W = (0.01 * torch.randn(784, 10)).to(device).requires_grad_()
    b = torch.zeros(bias).to(device).requires_grad_()

    def net(X):
        O = X.reshape(-1, 784) @ W + b
        return after(O) if after else O.exp() / O.exp().sum(axis, keepdim=True)

    update = update or (lambda params, n: d2l.sgd(params, 0.1, n))
    return dict(net=net, loss=loss, updater=lambda n: update([W, b], n))


def module(*layers, optimizer=None, loss=each, device="cpu"):
    net = nn.Sequential(nn.Flatten(), *layers or [nn.Linear(784, 10)]).to(device)
    optimizer = optimizer or functools.partial(torch.optim.SGD, lr=0.1)
    return dict(net=net, loss=loss, updater=optimizer(list(net.parameters())))


def mlp():
    return nn.Linear(784, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(), nn.Linear(32, 10)


def never_clearing(params, n):
    for param in params:
        param.data -= 0.1 * param.grad / n


def signs(params, n):
    for param in params:
        param.data -= 1e-3 * param.grad.sign()
        param.grad = None


def fresh_tensors():
    W = torch.zeros(10, 784, requires_grad=True)

    def updater(n):
        nonlocal W
        W = (W - 0.1 * W.grad / n).detach().requires_grad_()

    return dict(net=lambda X: (W @ X.flatten(1).T).T, loss=each, updater=updater)


def summed_by_hand():
    W = torch.zeros(784, 10, requires_grad=True)

    def net(X):
        return torch.einsum("nd,dc->nc", X.flatten(1), W).softmax(1)

    return dict(net=net, loss=surprise, updater=lambda n: d2l.sgd([W], 0.1, n))


def english():
    model = d2l.SoftmaxRegression(10, lr=0.1)
    return dict(net=model, loss=model.loss, updater=d2l.SGD(model.parameters(), 0.1))


def two_rates(params, n):
    d2l.sgd(params[:1], 0.1, n)
    d2l.sgd(params[1:], 1, n)


def penalised():
    pieces = module()
    W = pieces["net"][1].weight
    return pieces | dict(loss=lambda O, y: F.cross_entropy(O, y) + 0.01 * W.square().sum())


class Changed(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def forward(self, X):
        return self.change(X)


SGD = torch.optim.SGD
CLASS_WEIGHTS = torch.linspace(0.5, 2, 10)
RIGHT = {
    "the book's": by_hand,
    "a summed loss": lambda: by_hand(loss=lambda p, y: surprise(p, y).sum()),
    "a mean, undivided": lambda: by_hand(
        loss=lambda p, y: surprise(p, y).mean(), update=lambda ps, n: d2l.sgd(ps, 0.1, 1)
    ),
    "a fixed divisor": lambda: by_hand(update=lambda ps, n: d2l.sgd(ps, 0.1, 256)),
    "a padded log": lambda: by_hand(loss=lambda p, y: surprise(p + 1e-9, y)),
    "a temperature": lambda: by_hand(after=lambda O: (O / 2).softmax(1)),
    "log-softmax": lambda: by_hand(
        after=lambda O: O.log_softmax(1), loss=nn.NLLLoss(reduction="sum")
    ),
    "concise": module,
    "momentum and decay": lambda: module(optimizer=lambda ps: SGD(ps, 0.03, 0.9, 0, 1e-3)),
    "an MLP": lambda: module(*mlp()),
    "a lazy layer": english,
    "fresh tensors": fresh_tensors,
    "no matrix product": summed_by_hand,
    "a net alone": lambda: dict(net=by_hand()["net"]),
    "smoothed labels": lambda: module(loss=nn.CrossEntropyLoss(label_smoothing=0.1)),
    "class weights": lambda: module(loss=nn.CrossEntropyLoss(CLASS_WEIGHTS)),
    "weights by row": lambda: module(loss=nn.CrossEntropyLoss(CLASS_WEIGHTS, reduction="none")),
    "a penalty": penalised,
    "half the loss": lambda: by_hand(loss=lambda p, y: surprise(p, y) / 2),
    "two groups": lambda: module(
        optimizer=lambda ps: SGD([dict(params=ps[:1]), dict(params=ps[1:], lr=0.5)], 0.1)
    ),
    "Adam": lambda: module(optimizer=torch.optim.Adam),
    "signs": lambda: by_hand(update=signs),
}
WRONG = [
    (lambda: by_hand(update=never_clearing), "grad-not-cleared"),
    (lambda: by_hand(loss=lambda p, y: surprise(p, y).mean()), "double-mean"),
    (lambda: by_hand(update=lambda ps, n: d2l.sgd(ps, 0.1, 1)), "missing-mean"),
    (lambda: module(loss=nn.CrossEntropyLoss(reduction="sum")), "missing-mean"),
    (lambda: by_hand(update=lambda ps, n: d2l.sgd(ps, n, 256)), "batch-size-as-rate"),
    (lambda: by_hand(update=lambda ps, n: d2l.sgd(ps[:1], 0.1, n)), "no-update"),
    (lambda: module(*mlp(), optimizer=lambda ps: SGD(ps[1:], 0.1)), "no-update"),
    (lambda: by_hand(update=lambda ps, n: None), "no-update"),
    (lambda: by_hand(bias=1), "wrong-shape"),
    (lambda: by_hand(loss=each), "softmax-twice"),
    (lambda: module(*mlp(), nn.Softmax(1), optimizer=torch.optim.Adam), "softmax-twice"),
    (lambda: module(nn.Linear(784, 10), nn.Sigmoid()), "extra-activation"),
    (lambda: by_hand(axis=0), "wrong-axis"),
    (lambda: by_hand(loss=lambda p, y: -surprise(p, y)), "wrong-sign"),
    (lambda: by_hand(loss=nn.NLLLoss(reduction="none")), "missing-log"),
    (lambda: by_hand(loss=lambda p, y: surprise(p, y) * y), "wrong-gradient"),
    (lambda: by_hand(loss=lambda p, y: surprise(p, y) * 1.01), "wrong-loss"),
    (lambda: by_hand(loss=lambda p, y: surprise(p, y) + 0.01), "wrong-loss"),
    (lambda: by_hand(loss=lambda p, y: p.nothing), "exception"),
    (lambda: by_hand(after=lambda O: O[:, :5]), "wrong-shape"),
    (lambda: by_hand(update=two_rates), "unequal-rates"),
    (lambda: module(nn.Linear(784, 32), Changed(torch.detach), nn.Linear(32, 10)), "no-gradient"),
    (lambda: module(Changed(lambda X: X.reshape(784, -1).T), nn.Linear(784, 10)), "does-not-learn"),
    (lambda: module(loss=lambda O, y: F.cross_entropy(y, O)), "swapped-arguments"),
    (lambda: by_hand(after=lambda O: O.exp() / O.exp().sum(1)), "missing-keepdims"),
    (
        lambda: by_hand(after=lambda O: (O + 100).exp() / (O + 100).exp().sum(1, True)),
        "infinite-loss",
    ),
]
