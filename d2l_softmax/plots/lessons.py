"""Teaching figures, computed by the scratch track."""

import torch
from matplotlib.axes import Axes

from ..tracks import scratch
from .style import COLOURS, Figure, new, tidy


def softmax() -> Figure:
    """From logits to probabilities, from a probability to the loss, and from inputs to classes."""
    title = "Softmax regression: the probabilities, the loss and the decision regions"
    figure = new(title, 12, 4, layout="constrained")
    left, middle, right = figure.subplots(1, 3)

    logits = torch.tensor([2.0, 1.0, -1.0])
    _bars(left, logits, {f"T = {T:g}": 1 / T for T in (0.3, 1, 5)})
    left.set_title("softmax(o / T) at three temperatures", fontsize=10)

    p = torch.linspace(0.005, 1, 400)
    marked = torch.tensor([0.01, 0.1, 0.5, 0.9])
    middle.plot(p, _loss_at(p), color=COLOURS[0], lw=2)
    middle.plot(marked, _loss_at(marked), "o", color="black", ms=4)
    for at, loss in zip(marked.tolist(), _loss_at(marked).tolist()):
        middle.annotate(
            f"p = {at:g}: {loss:.2f}", (at, loss), (4, 7), textcoords="offset points", fontsize=9
        )
    middle.set(xlim=(0, 1.2), ylim=(0, 5.4))
    middle.set_title("a confident mistake costs most", fontsize=10)
    tidy(middle, "probability p of the true class", "loss, −log p")

    _decision_regions(right)
    return figure


def _loss_at(p: torch.Tensor) -> torch.Tensor:
    return scratch.cross_entropy(p[:, None], torch.zeros(len(p), dtype=torch.int64))


def _bars(ax: Axes, logits: torch.Tensor, factors: dict[str, float]) -> None:
    """softmax(factor * logits) for three named factors."""
    width = 0.26
    for k, (label, factor) in enumerate(factors.items()):
        places = [j + (k - 1) * width for j in range(len(logits))]
        heights = scratch.softmax(factor * logits).tolist()
        hatch = ("", "//", "..")[k]
        bars = ax.bar(
            places, heights, width, color=COLOURS[k], hatch=hatch, ec="white", label=label
        )
        ax.bar_label(bars, fmt="%.2f", fontsize=8)
    ax.set_xticks(range(len(logits)), [f"logit {value:g}" for value in logits])
    ax.legend(frameon=False)
    tidy(ax, "class", "probability")


def _decision_regions(ax: Axes) -> None:
    """A model trained on three clouds of points. The shade shows its highest probability."""
    y = torch.arange(90) % 3
    centres = torch.tensor([[-1.6, -0.6], [1.6, -1.0], [0.2, 1.6]])
    X = centres[y] + 0.8 * torch.randn(90, 2, generator=torch.Generator().manual_seed(0))
    model = scratch.Model(torch.zeros(3, 2), torch.zeros(3))
    scratch.Trainer(model, lr=0.5).epoch([(X, y)] * 40)

    side = torch.linspace(-4.6, 4.6, 201)
    P = (
        scratch.softmax(model(torch.cartesian_prod(side, side)))
        .reshape(201, 201, 3)
        .transpose(0, 1)
    )
    for k, marker in enumerate("o^s"):
        rivals = P[..., [j for j in range(3) if j != k]].amax(-1)
        lead = P[..., k] - rivals
        for least in 0, 0.5, 0.9:  # the layers add up where the model is sure
            ax.contourf(side, side, lead, [least, 2], colors=COLOURS[k], alpha=0.1)
        ax.contour(side, side, lead, [0], colors="black", linewidths=0.8)
        ax.plot(*X[y == k].T, marker, color=COLOURS[k], ms=4, label=f"class {k}")
    ax.legend(loc="upper left", fontsize=9)
    ax.set_title("straight borders; darker where the model is surer", fontsize=10)
    ax.set(xlabel="feature 1", ylabel="feature 2")


def losses() -> Figure:
    """L2, L1 and Huber, each with the likelihood that it stands for and its gradient."""
    title = "Three losses of a residual r, with their likelihoods and gradients"
    figure = new(title, 11, 3.8, layout="constrained")
    r = torch.linspace(-20, 20, 8001, dtype=torch.float64)
    shown = r.abs() <= 3
    names = {"squared": "L2 (Gaussian noise)", "l1": "L1 (Laplace noise)", "huber": "Huber"}
    for ax, (name, heading) in zip(figure.subplots(1, 3, sharey=True), names.items()):
        loss, gradient = scratch.LOSSES[name](r[:, None], torch.zeros_like(r)[:, None])
        density = (-loss).exp() / torch.trapezoid((-loss).exp(), r)
        lines = {"loss": loss, "likelihood, ∝ exp(−loss)": density, "gradient": gradient[:, 0]}
        for (label, values), colour, dash in zip(lines.items(), COLOURS, ("-", "--", ":")):
            ax.plot(r[shown], values[shown], dash, color=colour, label=label, lw=2)
        ax.set(title=heading, ylim=(-2, 3))
        tidy(ax, "r", "")
    figure.axes[2].legend(frameon=False, loc="lower right", fontsize=9)
    return figure


def regularisation() -> Figure:
    """The same logits scaled down, and one small model trained under a growing penalty."""
    title = "A penalty shrinks the logits, which flattens the probabilities"
    figure = new(title, 10, 3.8, layout="constrained")
    left, right = figure.subplots(1, 2)
    _bars(left, torch.tensor([1.0, -2.0, 0.0]), {f"W × {k:g}": k for k in (1, 0.5, 0.1)})

    decays = torch.logspace(-3, 1.5, 19, dtype=torch.float64)
    X = decays.new_tensor([[1, 0], [-0.5, 0.866], [-0.5, -0.866]])
    y = torch.stack([decays.new_tensor([0.75, 0.05, 0.2]).roll(k) for k in range(3)])
    P = X.new_empty(len(decays), 3)
    for k, decay in enumerate(decays.tolist()):
        model = scratch.Model(X.new_zeros(3, 2), X.new_zeros(3))
        scratch.Trainer(model, lr=1 / (0.3 + decay), weight_decay=decay).epoch([(X, y)] * 50)
        P[k] = scratch.softmax(model(X))[0]
    for j, dash in enumerate(("-", "--", ":")):
        right.semilogx(decays, P[:, j], dash, color="black", label=f"target {y[0, j]:g}")
    right.legend(frameon=False)
    tidy(right, "weight decay", "probability after training")
    return figure
