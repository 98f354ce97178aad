"""Each edition's style of cell, on `book`: the book's results, and a plain loop's very steps."""

import copy
import functools
import re

import nbclient
import nbformat
import pytest
import torch
import torch.nn.functional as F
from pytest import approx
from torch import nn
from torch.utils.data import DataLoader, Subset, default_collate

import d2l_softmax
from d2l_softmax import book as d2l
from d2l_softmax.book import first


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    yield
    d2l.plt.close("all")


@pytest.fixture
def loaders(offline):
    return d2l.load_data_fashion_mnist(256)


def weights(*sizes):
    """W and b for each layer."""
    pairs = [(0.01 * torch.randn(a, b), torch.zeros(b)) for a, b in zip(sizes, sizes[1:])]
    return [param.requires_grad_() for pair in pairs for param in pair]


def logits(X, W, b):
    return X.reshape(-1, len(W)) @ W + b


def probabilities(X, W, b):
    E = logits(X, W, b).exp()
    return E / E.sum(1, keepdim=True)


def surprise(y_hat, y):
    return -y_hat[range(len(y)), y].log()


def mlp():
    hidden = [nn.Linear(784, 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, 256), nn.ReLU()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Dropout(0.5), nn.Linear(256, 10))


def curves():
    return {line.get_label(): list(line.get_ydata()) for line in d2l.plt.gca().lines}


# Each recipe gives the parameters, a function that trains them on the book's helpers, and the
# mean loss of a batch for a plain loop. `train` returns what the book reports.


def chinese(net, loss, updater, epochs):
    d2l.train_ch3(net, *d2l.load_data_fashion_mnist(256), loss, epochs, updater)
    return curves()["test acc"][-1]


def english(model, epochs, data=None):
    d2l.Trainer(epochs).fit(model, data or d2l.FashionMNIST(256))
    return model.board.data.get("val_acc", model.board.data["val_loss"])[-1].y


def chinese_scratch():
    W, b = params = weights(784, 10)
    net = functools.partial(probabilities, W=W, b=b)
    train = functools.partial(chinese, net, surprise, lambda n: d2l.sgd(params, 0.1, n))
    return params, train, lambda X, y: F.cross_entropy(logits(X, W, b), y)


def chinese_module(net):
    loss, updater = nn.CrossEntropyLoss(reduction="none"), torch.optim.SGD(net.parameters(), 0.1)
    train = functools.partial(chinese, net, loss, updater)
    return list(net.parameters()), train, lambda X, y: F.cross_entropy(net(X), y)


def first_scratch():
    W, b = params = weights(784, 10)

    def train(epochs):
        net, loaders = lambda X: probabilities(X, W, b), first.load_data_fashion_mnist(250)
        first.train_ch3(net, *loaders, surprise, epochs, 250, params, 0.1)
        return first.evaluate_accuracy(loaders[1], net)

    return params, train, lambda X, y: F.cross_entropy(logits(X, W, b), y)


def first_concise():
    net = nn.Sequential(first.FlattenLayer(), nn.Linear(784, 10))

    def train(epochs):
        loaders, sgd = first.load_data_fashion_mnist(250), torch.optim.SGD(net.parameters(), 0.1)
        first.train_ch3(net, *loaders, nn.CrossEntropyLoss(), epochs, 250, None, None, sgd)
        return first.evaluate_accuracy(loaders[1], net)

    return list(net.parameters()), train, lambda X, y: F.cross_entropy(net(X), y)


def english_scratch():
    class ByHand(d2l.Classifier):
        def __init__(self, lr):
            super().__init__()
            self.save_hyperparameters()
            self.W, self.b = weights(784, 10)

        def parameters(self):
            return [self.W, self.b]

    @d2l.add_to_class(ByHand)
    def forward(self, X):
        return probabilities(X, self.W, self.b)

    @d2l.add_to_class(ByHand)
    def loss(self, y_hat, y):
        return surprise(y_hat, y).mean()

    model = ByHand(lr=0.1)
    train = functools.partial(english, model)
    return model.parameters(), train, lambda X, y: F.cross_entropy(logits(X, model.W, model.b), y)


def english_module(net):
    model = d2l.SoftmaxRegression(10, lr=0.1)
    model.net = net
    train = functools.partial(english, model)
    return list(net.parameters()), train, lambda X, y: F.cross_entropy(net(X), y)


def linear():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 10))


RECIPES = {
    "chinese scratch": chinese_scratch,
    "chinese concise": lambda: chinese_module(linear()),
    "chinese dropout": lambda: chinese_module(mlp()),
    "first scratch": first_scratch,
    "first concise": first_concise,
    "english scratch": english_scratch,
    "english concise": lambda: english_module(linear()),
    "english dropout": lambda: english_module(mlp()),
}


def same_steps(make, batches, lr, epochs=2):
    """Record the weights at every batch, under the book's loop and under a plain one."""

    def recorded(run):
        torch.manual_seed(0)
        params, train, loss = make()
        seen = []

        def note(_):
            seen.append(torch.cat([param.detach().flatten()[-500:] for param in params]))

        params[0].register_hook(note)
        torch.manual_seed(1)
        run(params, train, loss)
        note(None)
        return torch.stack(seen)

    def plain(params, _, loss):
        training, held = batches()
        optimizer = torch.optim.SGD(params, lr)
        for _ in range(epochs):
            for X, y in training:
                optimizer.zero_grad()
                loss(X, y).backward()
                optimizer.step()
            iter(held)  # which draws a seed, as scoring does

    ours, theirs = recorded(lambda _, train, __: train(epochs)), recorded(plain)
    assert len(ours) == epochs * len(batches()[0]) + 1
    torch.testing.assert_close(ours, theirs, atol=2e-6, rtol=0)


@pytest.mark.parametrize("name", RECIPES)
def test_each_step_is_a_plain_loops(name, offline):
    size = 250 if name.startswith("first") else 256  # that edition divides a short batch as a full
    same_steps(RECIPES[name], lambda: d2l.load_data_fashion_mnist(size), 0.1)


@pytest.mark.parametrize("name", RECIPES)
def test_the_books_accuracy_is_reached(name, full_set):
    assert RECIPES[name]()[1](6 if "dropout" in name else 10) > 0.8


class Noisy(d2l.DataModule):
    """Twenty examples of 200 features, which a linear model overfits."""

    def __init__(self):
        self.batch_size = 5
        self.X, self.y = d2l.synthetic_data(torch.full((200,), 0.01), 0.05, 120)

    def get_dataloader(self, train):
        return self.get_tensorloader(
            [self.X, self.y], train, slice(20) if train else slice(20, 120)
        )


@pytest.mark.parametrize("edition", ["chinese", "english"])
def test_weight_decay_is_a_plain_loops_and_cures_overfitting(edition):
    data = Noisy()

    def make(decay=3):
        class Decayed(d2l.LinearRegressionScratch):
            def loss(self, y_hat, y):
                return super().loss(y_hat, y) + decay * self.w.square().sum() / 2

        model = Decayed(200, lr=0.01, sigma=1)
        w, b = params = [model.w, model.b]
        net = functools.partial(d2l.linreg, w=w, b=b)

        def penalised(y_hat, y):
            return d2l.squared_loss(y_hat, y) + decay * w.square().sum() / 2

        def train(epochs):
            for _ in range(epochs * (edition == "chinese")):
                batches = d2l.load_array([data.X[:20], data.y[:20]], 5)
                d2l.train_epoch_ch3(net, batches, penalised, lambda n: d2l.sgd(params, 0.01, n))
                iter(batches)
            if edition == "english":
                english(model, epochs, data)
            return d2l.evaluate_loss(net, data.val_dataloader(), d2l.squared_loss)

        return params, train, lambda X, y: (F.mse_loss(net(X), y) + decay * (w**2).sum()) / 2

    same_steps(make, lambda: (data.train_dataloader(), data.val_dataloader()), 0.01, epochs=3)
    assert make(3)[1](50) < 0.03 and make(0)[1](50) > 30


def test_lazy_layers_train_and_patched_methods_are_called(monkeypatch):
    calls, epoch = [], d2l.Trainer.fit_epoch
    monkeypatch.setattr(d2l.Trainer, "fit_epoch", epoch)  # so that the patch is undone

    @d2l.add_to_class(d2l.Trainer)
    def fit_epoch(self):
        calls.append(self.epoch)
        epoch(self)

    model, data = (
        d2l.LinearRegression(0.03),
        d2l.SyntheticRegressionData(torch.tensor([2, -3.4]), 4),
    )
    d2l.Trainer(max_epochs=4).fit(model, data)
    assert calls == [0, 1, 2, 3]
    assert torch.cat([p.flatten() for p in model.get_w_b()]) == approx([2, -3.4, 4], abs=0.01)


def test_a_summed_loss_steps_as_one_loss_an_example_does(loaders, caplog):
    start, found = linear(), []
    for reduction in "none", "sum":
        net = copy.deepcopy(start)
        torch.manual_seed(0)
        loss = nn.CrossEntropyLoss(reduction=reduction)
        d2l.train_ch3(net, *loaders, loss, 2, functools.partial(d2l.sgd, [*net.parameters()], 0.1))
        found.append(curves())
    assert found[0] == {name: approx(values, abs=1e-6) for name, values in found[1].items()}
    assert not caplog.text


@pytest.mark.parametrize("divides", [True, False])
def test_a_mean_with_a_dividing_sgd_is_named_and_left(loaders, caplog, divides):
    net = linear()
    dividing, plain = (
        lambda n: d2l.sgd(net.parameters(), 0.1, n),
        lambda n: d2l.sgd(net.parameters(), 0.1, 1),
    )
    d2l.train_ch3(net, *loaders, nn.CrossEntropyLoss(), 1, dividing if divides else plain)
    assert ("256 times too small" in caplog.text) == divides == (curves()["train loss"][0] > 2.2)


def test_a_script_gets_the_final_figures_or_hears_of_divergence(loaders, capsys, caplog):
    chinese_scratch()[1](1)
    english_scratch()[1](1)
    number = r" \d\.\d{4}"
    lines = f"train loss{number}, train acc{number}, test acc{number}\ntrain_loss{number}, .*\n"
    assert re.fullmatch(lines, capsys.readouterr().out)
    d2l.plt.close("all")
    W, b = params = weights(784, 10)
    net = functools.partial(probabilities, W=W, b=b)
    d2l.train_ch3(net, *loaders, surprise, 3, lambda n: d2l.sgd(params, 1e3, n))
    assert "diverged" in caplog.text and not d2l.plt.get_fignums()


def test_the_helpers_train_on_a_second_device(loaders, device):
    net = linear().to(device)
    d2l.train_ch3(net, *loaders, nn.CrossEntropyLoss(), 2, torch.optim.SGD(net.parameters(), 0.1))
    assert curves()["test acc"][-1] == approx(d2l.evaluate_accuracy(net.cpu(), loaders[1]))
    concise = d2l.SoftmaxRegression(10, 0.1)
    concise.net = linear() if device == "sim" else concise.net  # it cannot resize a lazy layer
    for model in concise, english_scratch()[1].args[0]:
        trainer = d2l.Trainer(2, num_gpus=1)
        trainer.gpus = trainer.gpus if device == "cuda" else [torch.device(device)]
        trainer.fit(model, d2l.FashionMNIST(256))
        assert next(iter(model.parameters())).device.type == device
        assert model.board.data["val_acc"][-1].y > 0.6


def test_a_network_is_scored_without_dropout(loaders):
    net = mlp()
    assert len({d2l.evaluate_accuracy(net.train(), loaders[1]) for _ in range(3)}) == 1
    d2l.predict_ch3(net, loaders[1], 4)
    titles = [ax.get_title().split("\n")[0] for ax in d2l.plt.gcf().axes]
    assert titles == ["ankle boot", "pullover", "trouser", "trouser"]


def test_the_data_serves_any_dataloader(loaders):
    data = loaders[1].dataset
    X, y = next(iter(loaders[1]))
    for loader in DataLoader(data, 256), DataLoader(Subset(data, range(300)), 256):
        assert all(map(torch.equal, next(iter(loader)), (X, y)))
    backwards = DataLoader(data, 256, collate_fn=lambda rows: default_collate(rows[::-1]))
    assert torch.equal(next(iter(backwards))[1], y.flip(0))
    one, two = (torch.cat([X.sum((1, 2, 3)) for X, _ in loaders[0]]) for _ in range(2))
    assert torch.equal(one.sort().values, two.sort().values) and not torch.equal(one, two)


def test_plot_and_the_small_helpers():
    x = torch.arange(3.0, requires_grad=True)
    d2l.plot(x, [x * 2, [1, 1, 0]], "x", "y", legend=["double", "other"])
    assert [list(line.get_ydata()) for line in d2l.plt.gca().lines] == [[0, 2, 4], [1, 1, 0]]
    animator, sums, timer = d2l.Animator(legend=["a", "b"]), d2l.Accumulator(2), d2l.Timer()
    for i in 1, 2:
        animator.add(i, (x[i], None if i == 1 else 7))
        sums.add(x[i], 1)
    assert (animator.X, animator.Y, sums.data) == ([[1, 2], [2]], [[1, 2], [7]], [3, 2])
    assert [timer.stop(), timer.stop()] == timer.times and timer.cumsum()[1] == timer.sum()
    assert d2l_softmax.train_ch3 is d2l.train_ch3 and d2l_softmax.plot is not d2l.plot


def test_a_notebook_gets_one_figure_that_grows(offline):
    cells = [
        "import torch\nfrom d2l_softmax import book as d2l",
        "model = d2l.SoftmaxRegression(10, 0.1)\nd2l.Trainer(3).fit(model, d2l.FashionMNIST(256))",
        "d2l.train_ch3(model, *d2l.load_data_fashion_mnist(256), model.loss, 3,\n"
        "              model.configure_optimizers())",
    ]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    book.cells.insert(0, nbformat.v4.new_code_cell("%matplotlib inline"))
    nbclient.NotebookClient(book, timeout=100).execute()
    for cell, last in zip(book.cells[2:], ("val_acc", "test acc")):
        (output,) = (each for each in cell.outputs if each.output_type != "stream")
        assert last in output.data["image/svg+xml"]  # which the first drawing did not have
