"""Teaching figures, computed by the scratch track."""

import torch

from ..tracks import scratch
from .style import COLOURS, Figure, new, tidy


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
    logits, width = torch.tensor([[1.0, -2.0, 0.0]]), 0.26
    for k, (factor, hatch) in enumerate(zip((1, 0.5, 0.1), ("", "//", ".."))):
        heights = scratch.softmax(factor * logits)[0].tolist()
        at, label = [j + (k - 1) * width for j in range(3)], f"W × {factor:g}"
        bars = left.bar(at, heights, width, color=COLOURS[k], hatch=hatch, ec="white", label=label)
        left.bar_label(bars, fmt="%.2f", fontsize=8)
    left.set_xticks(range(3), [f"logit {value:g}" for value in logits[0]])
    left.legend(frameon=False)
    tidy(left, "class", "probability")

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
