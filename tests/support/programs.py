"""Whole programs as learners write them, right and with planted faults. "# %%" starts a cell."""

# ruff: noqa: E501

from helpers import edit

CHINESE = """
import torch
from IPython import display
from d2l import torch as d2l
# %%
batch_size = 256  # 批量大小
train_iter, test_iter = d2l.load_data_fashion_mnist(batch_size)
# %%
pixels, classes = 784, 10
W = torch.normal(0, 0.01, size=(pixels, classes), requires_grad=True)
b = torch.zeros(classes, requires_grad=True)
# %%
def softmax(X):
    powers = torch.exp(X)
    return powers / powers.sum(1, keepdim=True)

X = torch.randn(2, 5)
print(softmax(X).sum(1))
# %%
def net(X):
    return softmax(X.reshape(-1, W.shape[0]) @ W + b)

def cross_entropy(y_hat, y):
    return -torch.log(y_hat[range(len(y_hat)), y])

y, y_hat = torch.tensor([1, 0]), torch.tensor([[0.2, 0.8], [0.6, 0.4]])
cross_entropy(y_hat, y)
# %%
def accuracy(y_hat, y):
    return float((y_hat.argmax(axis=1) == y).sum())

def evaluate_accuracy(net, data_iter):
    sums = Sums(2)
    with torch.no_grad():
        for X, y in data_iter:
            sums.add(accuracy(net(X), y), y.numel())
    return sums.data[0] / sums.data[1]

class Sums:
    def __init__(self, n):
        self.data = [0.0] * n

    def add(self, *values):
        self.data = [a + float(v) for a, v in zip(self.data, values)]
# %%
def train_epoch(net, train_iter, loss, updater):
    sums = Sums(3)
    for X, y in train_iter:
        y_hat = net(X)
        l = loss(y_hat, y)
        l.sum().backward()
        updater(X.shape[0])
        sums.add(l.sum(), accuracy(y_hat, y), y.numel())
    return sums.data[0] / sums.data[2], sums.data[1] / sums.data[2]

def train(net, train_iter, test_iter, loss, num_epochs, updater):
    animator = d2l.Animator(xlabel="epoch", legend=["train loss", "train acc", "test acc"])
    for epoch in range(num_epochs):
        figures = train_epoch(net, train_iter, loss, updater)
        animator.add(epoch + 1, figures + (evaluate_accuracy(net, test_iter),))
        display.clear_output(wait=True)
    assert figures[0] < 0.5, figures
# %%
lr = 0.1

def updater(batch_size):
    d2l.sgd([W, b], lr, batch_size)
# %%
train(net, train_iter, test_iter, cross_entropy, 4, updater)
# %%
d2l.predict_ch3(net, test_iter)
d2l.plt.show()
"""

FIRST = """
import sys
import numpy as np
import torch
sys.path.append("..")
import d2lzh_pytorch as d2l
# %%
batch_size = 256
train_iter, test_iter = d2l.load_data_fashion_mnist(batch_size)
w = torch.tensor(np.random.normal(0, 0.01, (784, 10)), dtype=torch.float)
b = torch.zeros(10)
w.requires_grad_(True)
b.requires_grad_(True)
# %%
def Softmax(X):
    return X.exp() / X.exp().sum(dim=1, keepdim=True)

def net(X):
    return Softmax(torch.mm(X.view(-1, 784), w) + b)

def cross_entropy(y_hat, y):
    return -torch.log(y_hat.gather(1, y.view(-1, 1)))

def accuracy(y_hat, y):
    return (y_hat.argmax(dim=1) == y).float().mean().item()

def sgd(params, lr, batch_size):
    for param in params:
        param.data -= lr * param.grad / batch_size
# %%
def train_ch3(net, loss, num_epochs, batch_size, params, lr):
    for epoch in range(num_epochs):
        total, right, n = 0.0, 0.0, 0
        for X, y in train_iter:
            y_hat = net(X)
            l = loss(y_hat, y).sum()
            for param in params:
                if param.grad is not None:
                    param.grad.data.zero_()
            l.backward()
            sgd(params, lr, batch_size)
            total += l.item()
            right += accuracy(y_hat, y) * len(y)
            n += len(y)
        print("epoch %d: loss %.4f, train acc %.3f, test acc %.3f"
              % (epoch + 1, total / n, right / n, d2l.evaluate_accuracy(test_iter, net)))

train_ch3(net, cross_entropy, 3, batch_size, [w, b], 0.1)
# %%
X, y = iter(test_iter).next()
d2l.show_fashion_mnist(X[:3], d2l.get_fashion_mnist_labels(y.numpy())[:3])
"""

ENGLISH = """
import torch
from d2l import torch as d2l
# %%
def softmax(X):
    return X.exp() / X.exp().sum(1, keepdims=True)

class Regresion(d2l.Classifier):
    def __init__(self, num_inputs, num_outputs, lr):
        super().__init__()
        self.save_hyperparameters()
        self.W = torch.normal(0, 0.01, (num_inputs, num_outputs), requires_grad=True)
        self.b = torch.zeros(num_outputs, requires_grad=True)

    def parameters(self):
        return [self.W, self.b]
# %%
@d2l.add_to_class(Regresion)
def forward(self, X):
    return softmax(torch.matmul(X.reshape(-1, len(self.W)), self.W) + self.b)

@d2l.add_to_class(d2l.Classifier)
def accuracy(self, Y_hat, Y, averaged=True):
    same = (Y_hat.argmax(axis=1) == Y).type(torch.float32)
    return same.mean() if averaged else same
# %%
if __name__ == "__main__":
    @d2l.add_to_class(Regresion)
    def loss(self, y_hat, y):
        return -torch.log(y_hat[list(range(len(y))), y]).mean()

    data = d2l.FashionMNIST(batch_size=256)
    model = Regresion(784, 10, lr=0.1)
    d2l.Trainer(max_epochs=3, num_gpus=1).fit(model, data)
"""

LOOP = """
import matplotlib.pyplot as plt
import torch as tf
import torchvision
from torch.utils.data import DataLoader
# %%
device = tf.device("cuda")
images = torchvision.transforms.ToTensor()
train_set = torchvision.datasets.FashionMNIST("../data", True, images, download=True)
loader = DataLoader(train_set, batch_size=64, shuffle=True, num_workers=4, pin_memory=True)
W = tf.zeros(784, 10, device=device, requires_grad=True)
b = tf.zeros(10, device=device, requires_grad=True)
# %%
def probs(z):
    e = (z - z.max(1, keepdim=True).values).exp()
    return e / e.sum(1, keepdim=True)

def L(y, p):
    return -p[tf.arange(len(y)), y].log().mean()
# %%
for epoch in range(3):
    total, right = 0, 0
    for X, y in loader:
        X, y = X.to(device), y.cuda()
        p = probs(X.flatten(1) @ W + b)
        loss = L(y, p)
        loss.backward()
        with tf.no_grad():
            W -= 0.05 * W.grad
            b -= 0.05 * b.grad
        W.grad = b.grad = None
        total += loss.item()
        right += (p.argmax(1) == y).sum().item()
    print(f"loss: {total / len(loader):.3f}  accuracy: {100 * right / 60000:.2f}%")
plt.imshow(W[:, 0].detach().reshape(28, 28))
plt.show()
"""

CONCISE = """
import torch
from torch import nn
from torch.utils.data import DataLoader, random_split
from torchvision import datasets, transforms
# %%
def main():
    scaled = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    whole = datasets.FashionMNIST("data", download=True, transform=scaled)
    train, held = (DataLoader(part, 128) for part in random_split(whole, [55000, 5000]))
    net = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))
    loss = nn.CrossEntropyLoss()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.02)
    for epoch in range(100):
        total = 0
        for X, y in train:
            l = loss(net(X), y)
            optimizer.zero_grad()
            l.backward()
            optimizer.step()
            total += l.item() * len(y)
        right = sum((net(X).argmax(1) == y).sum() for X, y in held)
        print("train loss", total / len(train.dataset), "val acc", right / len(held.dataset))
# %%
if __name__ == "__main__":
    main()
"""

COLUMNS = """
import torch
from d2l.torch import load_data_fashion_mnist
# %%
def softmax(O):
    return O.exp() / O.exp().sum(0)

def softmax_regression(X, W, b):
    return softmax(W @ X + b)

W, b = torch.zeros(10, 784), torch.zeros(10, 1)
batches = load_data_fashion_mnist(100)[0]
# %%
for epoch in range(2):
    for X, y in batches:
        X = X.reshape(-1, 784).T
        slope = (softmax_regression(X, W, b) - torch.eye(10)[y].T) / len(y)
        W = W - 0.1 * slope @ X.T
        b = b - 0.1 * slope.sum(1, keepdim=True)
"""

THEN_CONCISE = """
# %%
net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, 10))
cross_entropy = torch.nn.CrossEntropyLoss(reduction="none")
updater = torch.optim.SGD(net.parameters(), lr=0.1)
d2l.train_ch3(net, train_iter, test_iter, cross_entropy, 2, updater)
"""
REGRESSION = """
import torch
from d2l import torch as d2l
w, b = torch.zeros(2, 1, requires_grad=True), torch.zeros(1, requires_grad=True)
for X, y in d2l.load_array(d2l.synthetic_data(torch.tensor([2.0, -3]), 4, 100), 10):
    l = (X @ w + b - y) ** 2 / 2
    l.sum().backward()
    d2l.sgd([w, b], 0.03, 10)
    print(f"loss {l.mean():.4f}")
# %%
"""
ADAM_BY_HAND = """
            for k, param in enumerate((W, b)):
                m[k], v[k] = 0.9 * m[k] + 0.1 * param.grad, 0.99 * v[k] + 0.01 * param.grad**2
                param -= 1e-3 * m[k] / (v[k].sqrt() + 1e-8)
"""
HELPER = """
def sgd(params, lr, batch_size):
    for param in params:
        param.data -= lr * param.grad
"""


SLICED = """
import torch
from torchvision import datasets
train, test = datasets.MNIST("data"), datasets.MNIST("data", train=False)
X, y = train.data.view(60000, 784) / 255, train.targets
W, b = torch.zeros(784, 10), torch.zeros(10)
# %%
for epoch in range(3):
    order = torch.randperm(len(X))
    for start in range(0, 60000, 200):
        rows = order[start : start + 200]
        X_batch, y_batch = X[rows], y[rows]
        P = (X_batch @ W + b).softmax(1)
        loss = -P[torch.arange(200), y_batch].log().mean()
        P[torch.arange(200), y_batch] -= 1
        W -= 0.1 * X_batch.T @ P / 200
        b -= 0.1 * P.mean(0)
    print(f"loss {loss:.3f}")
# %%
print("test accuracy", ((test.data.view(-1, 784) / 255 @ W + b).argmax(1) == test.targets).float().mean())
"""
POINTS = """
import torch
labels = torch.arange(120) % 3
points = torch.randn(120, 4) + 3 * torch.eye(4)[labels]
"""
WHOLE = (
    POINTS
    + """
net = torch.nn.Linear(4, 3)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for epoch in range(1000):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(net(points), labels)
    loss.backward()
    optimizer.step()
    print("loss", loss.item())
"""
)
WHOLE_BY_HAND = (
    POINTS
    + """
W, b, Y = torch.zeros(4, 3), torch.zeros(3), torch.eye(3)[labels]
for epoch in range(50):
    miss = ((points @ W + b).softmax(1) - Y) / 120
    W = W - 0.1 * points.T @ miss
    b = b - 0.1 * miss.sum(0)
"""
)
NUMPY_LOOP = """
import numpy as np
def softmax(scores):
    E = np.exp(scores - scores.max(1, keepdims=True))
    return E / E.sum(1, keepdims=True)
labels = np.arange(90) % 3
points, W = np.random.randn(90, 3) + 3 * np.eye(3)[labels], np.zeros((3, 3))
for step in range(10**9):
    W += 0.1 * points.T @ (softmax(points @ W) - np.eye(3)[labels]) / 90
"""
PLAIN = """
import torch, torchvision
import torch.nn.functional as F
from torch import nn
images = torchvision.datasets.FashionMNIST("data", transform=torchvision.transforms.ToTensor())
batches = torch.utils.data.DataLoader(images, 100, shuffle=True)
net = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
# before
for epoch in range(4):
    total = 0.0  # start
    for X, y in batches:
        optimizer.zero_grad()
        loss = F.cross_entropy(net(X), y)
        loss.backward()
        optimizer.step()
        total += loss.item()
    # end
"""


STEP = "\n            W -= 0.05 * W.grad\n            b -= 0.05 * b.grad\n"
START = "train(net, train_iter, test_iter, cross_entropy, 4, updater)"
SGD = "SGD(net.parameters(), lr=0.02)"
OWN_HELPER = edit(
    FIRST, "y).sum()", "y).mean()", "    sgd(params", "    d2l.sgd(params", "l.item()",
    "l.item() * len(y)", "d2l.load_data_fashion_mnist", "book.load_data_fashion_mnist",
    "d2l.evaluate_accuracy", "book.evaluate_accuracy", "import sys", "import sys, d2lzh as book",
)  # fmt: skip

MLP = edit(PLAIN, "nn.Linear(784, 10)", "nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10)")
DEEP = edit(PLAIN, "nn.Linear(784, 10)", "nn.Linear(784, 64), nn.Sigmoid(), nn.Linear(64, 32), nn.Sigmoid(), nn.Linear(32, 10)")  # fmt: skip
SCHEDULED = "# before", "schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.1)"
ACCURACY = "torch.cat([net(X).argmax(1) == y for X, y in batches]).float().mean().item()"
TESTS = "# before", "tests = torch.utils.data.DataLoader(torchvision.datasets.FashionMNIST('data', False, images.transform), 100)"  # fmt: skip
LOGGER = "# before", "from a_logger import Writer\nboard = Writer('logs')", "# end", "board.add('loss', loss)"  # fmt: skip

# Each is the source, then any files beside it. A name that ends in .ipynb is saved as a notebook.
RIGHT = {
    "chinese.py": CHINESE,
    "第三章 softmax.ipynb": "%matplotlib inline\n!pip install d2l\n" + edit(CHINESE, START, "%%time\n" + START),
    "then_concise.ipynb": CHINESE + THEN_CONCISE,
    "after_regression.ipynb": REGRESSION + CHINESE,
    "out_of_order.ipynb": edit(CHINESE, START, "", "# %%\nlr = 0.1", f"# %%\n{START}\n# %%\nlr = 0.1"),
    "broken_cells.ipynb": CHINESE + "# %%\nprint(W，b\n# %%\nW.nothing()",
    "never_started.py": edit(CHINESE, START, ""),
    "strays.py": "import onnx, cv2\nimport seaborn as sns\nsns.set()\n" + edit(CHINESE, "d2l.plt.show()", "import os; os.system('exit 1'); input()"),
    "label_first.ipynb": edit(CHINESE, "cross_entropy(y_hat, y)", "cross_entropy(y, y_hat)", "loss(y_hat, y)", "loss(y, y_hat)"),
    "logits_in.py": edit(CHINESE, "softmax(X.reshape(-1, W.shape[0]) @ W + b)", "X.flatten(1) @ W + b", "log(y_hat[", "log(softmax(y_hat)["),
    "penalty.py": edit(CHINESE, "loss(y_hat, y)", "loss(y_hat, y) + 0.05 * (W**2).sum()"),
    "first.ipynb": FIRST,
    "first.py": edit(FIRST, "d2lzh_pytorch as", "my_helpers as"),
    "own_helper.py": (OWN_HELPER, {"d2lzh_pytorch/__init__.py": HELPER}),
    "compensated.py": edit(FIRST, "y).sum()", "y).mean()", "l.item()", "l.item() * len(y)", "b], 0.1", "b], 25"),
    "english.ipynb": ENGLISH,
    "english.py": ENGLISH,
    "loop.ipynb": LOOP,
    "adam_by_hand.py": edit(LOOP, STEP, ADAM_BY_HAND, "for epoch", "m, v = [0, 0], [0, 0]\nfor epoch"),
    "concise.py": CONCISE,
    "adam.ipynb": edit(CONCISE, SGD, "AdamW(net.parameters())"),
    "nesterov.ipynb": edit(CONCISE, "0.02", "0.01, momentum=0.9, nesterov=True, weight_decay=0.01"),
    "smoothed_mlp.py": edit(CONCISE, "nn.Linear(784, 10)", "nn.Linear(784, 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 10)", "Loss()", "Loss(label_smoothing=0.1)", "range(100)", "range(2)"),
    "columns.ipynb": COLUMNS,
    "odd_classes.py": "import abc\nclass Base(abc.ABC):\n    @abc.abstractmethod\n    def fit(self): ...\nclass Log(dict):\n    def add(self, x): ...\n" + LOOP,
    "einsum.ipynb": edit(LOOP, "X.flatten(1) @ W", "tf.einsum('nd,dc->nc', X.flatten(1), W)"),
    "by_class.py": LOOP + "for X, y in loader: X.flatten(1) @ W\nprint('Trouser accuracy: 0.999')",
    "weighted.ipynb": edit(CONCISE, "Loss()", "Loss(torch.linspace(0.5, 2, 10))", "range(100)", "range(2)"),
    "sampler.py": edit(LOOP, "shuffle=True", "sampler=range(900)", "right / 60000", "right / len(loader.sampler)"),
    "sliced.ipynb": edit(LOOP, "    print(f", "    print(1 / len(train_set.data[50000:]), f"),
    "one_hot.py": edit(CONCISE, "transform=scaled", "transform=scaled, target_transform=lambda k: torch.eye(10)[k]", "== y", "== y.argmax(1)", "range(100)", "range(2)"),
    "first_editions_loop.py": edit(PLAIN, "# end", "print(f'epoch {epoch}, loss {total / len(images):.4f}, train acc {" + ACCURACY + ":.3f}')"),
    "pip.ipynb": "pip install d2l\n# %%\n" + PLAIN,
    "no_loader.py": edit(LOOP, "in loader", "in [(train_set.data / 255, train_set.targets)]", " / len(loader)", "", "/ 60000", "/ len(y)"),
    "sliced_by_hand.ipynb": SLICED,
    "sliced_sample.py": edit(SLICED, "view(60000,", "view(-1,", "0, 60000, 200", "0, len(X) - 200, 200"),
    "whole_batch.py": WHOLE,
    "whole_batch_mlp.py": edit(WHOLE, "torch.nn.Linear(4, 3)", "torch.nn.Sequential(torch.nn.Linear(4, 9), torch.nn.ReLU(), torch.nn.Linear(9, 3))", "SGD", "Adam"),
    "whole_batch_by_hand.py": WHOLE_BY_HAND,
    "float_labels.py": edit(PLAIN, "ToTensor())", "ToTensor(), target_transform=float)", "(X), y)", "(X), y.long())"),
    "slow_start.py": edit(DEEP, "lr=0.1", "lr=0.01"),
    "convolutional.py": edit(PLAIN, "nn.Flatten(), nn.Linear(784, 10)", "nn.Conv2d(1, 4, 5, 2), nn.ReLU(), nn.Flatten(), nn.Linear(576, 10)"),
    "scheduled.py": edit(PLAIN, *SCHEDULED, "# end", "schedule.step()", "lr=0.1", "lr=0.01, momentum=0.9"),
    "decayed_by_hand.py": edit(LOOP, "0.05 *", "0.02 / 10**epoch *"),
    "clipped.py": edit(PLAIN, "optimizer.step()", "nn.utils.clip_grad_norm_(net.parameters(), 0.2); optimizer.step()"),
    "accumulated.py": edit(PLAIN, "        optimizer.zero_grad()\n", "", "for X, y in batches", "for k, (X, y) in enumerate(batches)", "optimizer.step()", "if k % 4 == 3: optimizer.step(); optimizer.zero_grad()", "lr=0.1", "lr=0.02"),
    "rates_in_turn.py": edit(PLAIN, "  # start", "; net[1].reset_parameters(); optimizer.param_groups[0]['lr'] = 0.1 / 2**epoch"),
    "augmented.py": edit(PLAIN, "net(X)", "net(X.flip(3).roll(epoch, 2) * 2 - 1)"),
    "logged.py": edit(PLAIN, *LOGGER),
    "each_split.py": edit(PLAIN, *TESTS) + f"def test(batches): print('test acc', {ACCURACY})\ntest(batches)\ntest(tests)",
    "plotted_later.py": edit(PLAIN, "# before", "import matplotlib.pyplot as plt; losses = []", "# end", "losses.append(total / len(batches))") + "plt.plot(losses)\nplt.ylabel('loss')\nplt.show()\nplt.plot([5, 6])",
}  # fmt: skip

WRONG = {
    "return_in_loop.ipynb": (edit(CHINESE, "    return sums.data[0] / sums.data[2]", "        return sums.data[0] / sums.data[2]"), "one-batch"),
    "size_as_rate.py": (edit(CHINESE, "updater(batch_size)", "updater(lr)"), "batch-size-as-rate"),
    "swapped.ipynb": (edit(CHINESE, "b], lr, batch_size", "b], batch_size, lr"), "batch-size-as-rate"),
    "twice.ipynb": (edit(CHINESE, "l.sum().backward()", "l.mean().backward()"), "double-mean"),
    "twice_then_concise.py": (edit(CHINESE, "l.sum().backward()", "l.mean().backward()") + THEN_CONCISE, "double-mean"),
    "never.py": (edit(CHINESE, "updater(X.shape[0])", "updater(1)"), "missing-mean"),
    "scalar_bias.ipynb": (edit(CHINESE, "zeros(classes,", "tensor(float(classes),"), "wrong-shape"),
    "no_bias_step.py": (edit(CHINESE, "sgd([W, b]", "sgd([W]"), "no-update"),
    "no_step.ipynb": (edit(CHINESE, "        l.sum().backward()\n        updater(X.shape[0])\n", ""), "no-update"),
    "fraction.ipynb": (edit(CHINESE, "== y).sum()", "== y).float().mean()"), "reported-accuracy"),
    "mean_as_sum.py": (edit(CHINESE, "add(l.sum()", "add(l.mean()"), "reported-loss"),
    "misspelt.py": (edit(CHINESE, "def updater(batch_size)", "def updater(batch_szie)"), "ignored-argument"),
    "not_called.ipynb": (edit(CHINESE, "y.numel())\n    return sums.data[0] / sums.data[2]", "y.numel)\n    return sums.data[0] / sums.data[2]"), "exception"),
    "typo.py": (edit(CHINESE, "torch.zeros", "torch.zeors"), "exception"),
    "too_early.py": (edit(CHINESE, START, "", "# %%\nlr = 0.1", f"{START}\nlr = 0.1"), "exception"),
    "unfinished.ipynb": (edit(CHINESE, "    return powers /", "    powers /"), "exception wrong-shape"),
    "bad_cell.ipynb": (edit(CHINESE, "def updater(batch_size):", "def updater(batch_size)："), "syntax-error"),
    "second_loss.ipynb": (CHINESE + "def cross_entropy_loss(p, y):\n    return p[range(len(y)), y].log()", "wrong-sign"),
    "uncleared.ipynb": (edit(FIRST, "param.grad.data.zero_()", "pass"), "grad-not-cleared"),
    "doubles.py": (edit(FIRST, ", dtype=torch.float", ""), "exception"),
    "frozen_bias.py": (edit(FIRST, "b.requires_grad_(True)", "", "[w, b]", "[w]"), "no-update"),
    "counted_fractions.py": (edit(FIRST, "y) * len(y)", "y)"), "reported-accuracy"),
    "doubled_loss.py": (edit(FIRST, "total / n", "2 * total / n"), "reported-loss"),
    "english_sum.ipynb": (edit(ENGLISH, "y]).mean()", "y]).sum()"), "missing-mean"),
    "english_axis.py": (edit(ENGLISH, "sum(1, keep", "sum(0, keep"), "wrong-axis"),
    "english_twice.ipynb": (edit(ENGLISH, "def loss", "def unused"), "softmax-twice"),
    "english_accuracy.py": (edit(ENGLISH, "== Y", "!= Y"), "counts-mistakes reported-accuracy"),
    "both.ipynb": (edit(LOOP, "W.grad = b.grad = None", "", "0.05 *", "0.05 / len(y) *"), "grad-not-cleared double-mean"),
    "uphill.py": (edit(LOOP, "W -=", "W +="), "wrong-sign"),
    "no_exp.py": (edit(LOOP, ".log().mean()", ".mean()"), "missing-log"),
    "probabilities.ipynb": (edit(CONCISE, "10))", "10), nn.Softmax(1))"), "softmax-twice"),
    "adam_uncleared.py": (edit(CONCISE, SGD, "Adam(net.parameters())", "optimizer.zero_grad()", ""), "grad-not-cleared"),
    "cleared_late.ipynb": (edit(CONCISE, "optimizer.step()", "optimizer.zero_grad(); optimizer.step()"), "no-update"),
    "sum_of_100.ipynb": (edit(LOOP, "=64", "=100", ".log().mean()", ".log().sum()", "total / len(loader)", "total / 60000"), "missing-mean"),
    "twice_by_100.py": (edit(FIRST, "= 256", "= 100", "y).sum()", "y).mean()", "l.item()", "l.item() * len(y)"), "double-mean"),
    "full_batch.ipynb": (edit(LOOP, "=64", "=60000", "W.grad = b.grad = None", ""), "grad-not-cleared"),
    "relu.ipynb": (edit(CONCISE, "10))", "10), nn.ReLU())", "range(100)", "range(2)"), "extra-activation"),
    "maximize.py": (edit(CONCISE, SGD, "Adam(net.parameters(), maximize=True)", "range(100)", "range(2)"), "wrong-sign"),
    "on_the_test_set.ipynb": (edit(CHINESE, START, START.replace("train_iter", "test_iter")), "wrong-batch"),
    "last_batch.py": (LOOP + "for X, y in loader:\n    right = ((X.flatten(1) @ W + b).argmax(1) == y).sum()\nprint(f'accuracy {right / 1100:.4f}')", "reported-accuracy"),
    "no_one_hot.py": (edit(COLUMNS, " - torch.eye(10)[y].T", ""), "wrong-gradient"),
    "scrambled.py": (edit(PLAIN, "net(X)", "net(X.reshape(784, -1).T)"), "does-not-learn"),
    "restarts.py": (edit(PLAIN, "  # start", "; net[1].reset_parameters()"), "does-not-learn"),
    "tests_on_train.py": (edit(PLAIN, "# end", f"print('test acc', {ACCURACY})"), "reported-accuracy"),
    "test_set_is_train.py": (edit(PLAIN, TESTS[0], TESTS[1].replace("False", "True")) + f"batches = tests\nprint('Accuracy on the test set:', {ACCURACY})", "reported-accuracy"),
    "unscaled_test.py": (edit(PLAIN, *TESTS) + "for X, y in tests: net(255 * X)", "wrong-batch"),
    "count_and_percent.py": (edit(PLAIN, "# end", "print(f'Average loss: {total / len(images):.4f}, Accuracy: 1/1 ({100 * " + ACCURACY + ":.0f}%)')"), "reported-loss"),
    "stale_variable.py": (edit(PLAIN, "lr=0.1", "lr=0.001", "# before", "first = 2.30258", "# end", "print('loss', first)"), "reported-loss"),
    "cost.py": (edit(PLAIN, "# end", "print(f'cost {total / len(images):.5f}')"), "reported-loss"),
    "plotted_wrongly.py": (edit(RIGHT["plotted_later.py"], "len(batches)", "len(images)"), "reported-loss"),
    "logged_twice.py": (edit(PLAIN, *LOGGER, "net(X)", "net(X).softmax(1)"), "softmax-twice"),
    "logged_uncleared.py": (edit(PLAIN, *LOGGER, "optimizer.zero_grad()", ""), "grad-not-cleared"),
    "swapped_one_hot.py": (edit(PLAIN, "net(X), y)", "torch.eye(10)[y], net(X))", "lr=0.1", "lr=0.01"), "swapped-arguments"),
    "swapped_labels.py": (edit(PLAIN, "net(X), y)", "y, net(X))"), "swapped-arguments"),
    "no_keepdim.py": (edit(LOOP, "e.sum(1, keepdim=True)", "e.sum(1)"), "missing-keepdims"),
    "whole_batch_uncleared.py": (edit(WHOLE, "optimizer.zero_grad()", ""), "grad-not-cleared"),
    "whole_batch_divided.py": (edit(WHOLE, "loss.item()", "loss.item() / 120"), "reported-loss"),
    "bias_summed_whole.py": (edit(WHOLE_BY_HAND, "sum(0)", "sum()"), "wrong-gradient"),
    "uphill_by_hand.py": (edit(SLICED, "W -=", "W +=", "b -=", "b +="), "wrong-sign"),
    "overflow.py": (edit(LOOP, "z - z.max(1, keepdim=True).values", "z", "X.to(device)", "255 * X"), "infinite-loss"),
}  # fmt: skip

# Faults that spoil learning, of kinds for which the grader has no rule of their own.
SPOILT = {
    "rows_shuffled.py": edit(PLAIN, "net(X)", "net(X[torch.randperm(len(X))])"),
    "rows_reversed_mlp.py": edit(MLP, "net(X)", "net(X.flip(0))"),
    "labels_sorted.py": edit(PLAIN, "(X), y)", "(X), y.sort().values)"),
    "labels_of_last_batch.py": edit(PLAIN, "# before", "last = torch.zeros(100).long()", "(X), y)", "(X), last); last = (y"),
    "pixels_rounded_down.py": edit(PLAIN, "net(X)", "net((X / 2).long().float())"),
    "pixels_divided_twice.py": edit(PLAIN, "net(X)", "net(X / 255 / 255)"),
    "noise_for_inputs.py": edit(MLP, "net(X)", "net(torch.rand_like(X))"),
    "drowned_in_noise.py": edit(PLAIN, "net(X)", "net(X + 25 * torch.randn_like(X))"),
    "first_image_only.py": edit(PLAIN, "net(X)", "net(X[:1].expand_as(X))"),
    "pixels_shuffled_anew.py": edit(PLAIN, "net(X)", "net(X.flatten(1).gather(1, torch.rand(100, 784).argsort(1)))"),
    "scrambled_deep.py": edit(DEEP, "net(X)", "net(X.reshape(784, -1).T)"),
    "new_net_each_epoch.py": edit(MLP, "  # start", "; net = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10)); optimizer = torch.optim.Adam(net.parameters())"),
    "first_layer_remade.py": edit(MLP, "  # start", "; net[1].reset_parameters()"),
    "checkpoint_reloaded.py": edit(PLAIN, "# before", "torch.save(net.state_dict(), 'w.pt')", "  # start", "; net.load_state_dict(torch.load('w.pt'))"),
    "schedule_each_batch.py": edit(PLAIN, *SCHEDULED, "optimizer.step()", "optimizer.step(); schedule.step()"),
    "weights_clamped.py": edit(PLAIN, "optimizer.step()", "optimizer.step(); net[1].weight.data.clamp_(-1e-3, 1e-3)"),
    "weights_halved.py": edit(PLAIN, "optimizer.step()", "optimizer.step(); net[1].weight.data *= 0.6"),
    "gradients_masked.py": edit(PLAIN, "optimizer.step()", "net[1].weight.grad[:, 28:] = 0; optimizer.step()"),
    "gradient_misshapen.py": edit(PLAIN, "optimizer.step()", "net[1].weight.grad = net[1].weight.grad.T.reshape(10, 784); optimizer.step()"),
    "all_zero_mlp.py": edit(MLP, "# before", "for p in net.parameters(): nn.init.zeros_(p)"),
    "dropout_of_nearly_all.py": edit(PLAIN, "nn.Flatten(),", "nn.Flatten(), nn.Dropout(0.999),"),
    "huge_decay.py": edit(PLAIN, "lr=0.1", "lr=0.01, weight_decay=40"),
    "huge_rate.py": edit(PLAIN, "lr=0.1", "lr=30"),
    "only_x_shuffled.py": edit(SLICED, "y[rows]", "y[start : start + 200]"),
    "restarts_sliced.py": edit(RIGHT["sliced_sample.py"], "    order =", "    W, b = 0 * W, 0 * b\n    order ="),
    "tiny_rate.py": edit(PLAIN, "lr=0.1", "lr=1e-7"),
}  # fmt: skip

UNJUDGED = {
    "only_data.py": "from d2l import torch as d2l\nd2l.load_data_fashion_mnist(256)",
    "needs_a_file.ipynb": edit(LOOP, "W = tf.zeros(784, 10, device=device, requires_grad=True)", "W = tf.load('W.pt')"),
    "helper_missing.py": OWN_HELPER,
    "step_missing.py": "import steps\n" + edit(CHINESE, "d2l.sgd", "steps.descend"),
    "numpy_loop.py": NUMPY_LOOP,
    "numpy_momentum.py": edit(NUMPY_LOOP, "W += 0.1 *", "lr = 0.1; v = -lr *", "/ 90", "/ 90; W += v"),
    "loader_missing.py": "import torch\nfrom my_tools import load\ntrain_iter, test_iter = load(256)",
    "one_row_at_a_time.py": POINTS + "W = torch.zeros(3, 4)\nfor x, k in zip(points, labels):\n    W -= 0.1 * torch.outer((W @ x).softmax(0) - torch.eye(3)[k], x)",
    "no_download.py": edit(PLAIN, "FashionMNIST(", "KMNIST(download=True, root="),
}  # fmt: skip
