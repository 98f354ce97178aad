"""`gradcheck`: the hand-derived gradient against autograd and central differences."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

import scratch

from . import config
from .experiment import Experiment
from .report import Report, Table
from .runs import TRACKS

TOLERANCE = 1e-6  # relative


@dataclass(repr=False, eq=False)
class GradientCheck(Report):
    data: str
    results: list[dict[str, Any]]  # one a coordinate

    @property
    def ok(self) -> bool:
        return all(row["verdict"] != "fail" for row in self.results)

    @property
    def max_relative_error(self) -> float:
        return max(
            (row["relative_error"] for row in self.results if row["verdict"] != "kink"), default=0.0
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "data": self.data,
            "ok": self.ok,
            "max_relative_error": self.max_relative_error,
            "results": self.results,
        }

    def blocks(self) -> list[str | Table]:
        slopes = "scratch", "concise", "numerical"
        rows = [
            [
                row["loss"],
                row["coordinate"],
                *(f"{row[name]: .8e}" for name in slopes),
                f"{row['relative_error']:.1e}",
                row["verdict"],
            ]
            for row in self.results
        ]
        verdicts = [row["verdict"] for row in self.results]
        summary = (
            f"The gradients {'are right' if self.ok else 'are WRONG'}: "
            f"{verdicts.count('pass')} coordinates pass, "
            f"{verdicts.count('kink')} lie on a kink, {verdicts.count('fail')} fail. "
            f"Largest relative error off the kinks: {self.max_relative_error:.1e}."
        )
        header = [
            "loss",
            "coordinate",
            " hand-derived",
            " autograd",
            " central diff.",
            "rel. error",
            "verdict",
        ]
        return [f"One batch of {self.data}, in float64", Table(header, rows), summary]


def gradcheck(data: Any = None, *, coordinates: int = 8, **options: Any) -> GradientCheck:
    """Check sampled coordinates of W and b, for one `loss` or, by default, for all."""
    config.require("coordinates", coordinates, config.COUNT)
    experiment = Experiment(data, **options | {"dtype": "float64"})
    one = options.get("loss") or experiment.config.label_smoothing
    X, y = next(iter(experiment.batches()))
    generator = torch.Generator().manual_seed(experiment.config.seed)
    results = []
    for loss in [experiment.config.loss] if one else scratch.LOSSES:
        experiment.config = replace(
            experiment.config, loss=loss, lr=1.0, momentum=0.0, compile=False
        )
        results += _check(experiment, X, y, coordinates, generator)
    return GradientCheck(experiment.data.name, results)


def _check(
    experiment: Experiment, X: Tensor, y: Tensor, count: int, generator: torch.Generator
) -> list[dict[str, Any]]:
    model, loss = scratch.Model(experiment.W, experiment.b), experiment.loss("scratch")
    grads = {}
    for track in TRACKS:  # at lr 1 a step moves by the whole gradient, the penalty's included
        trainer = experiment.trainer(track)
        trainer.step(X, y)
        grads[track] = [
            a - b.detach() for a, b in zip(model.parameters(), trainer.model.parameters())
        ]

    def objective(param: Tensor, at: tuple[int, ...], shift: float) -> float:
        kept = float(param[at])
        param[at] = kept + shift
        value = (
            loss(model(X), y)[0].mean()
            + experiment.config.weight_decay / 2 * model.W.square().sum()
        )
        param[at] = kept
        return float(value)

    C, D = model.W.shape
    places = [
        (0, divmod(i, D))
        for i in torch.randperm(C * D, generator=generator)[: max(1, count - 1)].tolist()
    ]
    places.append((1, (int(torch.randint(C, (), generator=generator)),)))
    results = []
    for which, at in places[:count]:
        param = model.parameters()[which]
        h = 1e-5 / (1 if which else max(1, float(X.abs().max())))
        below, here, above = (objective(param, at, shift) for shift in (-h, 0, h))
        hand, auto = (float(grads[track][which][at]) for track in TRACKS)
        central, noise = (above - below) / (2 * h), 8 * sys.float_info.epsilon * max(1, here) / h
        error = max(abs(hand - central), abs(auto - central))
        # On either side of a kink the slopes differ, and any gradient between them is right.
        left, right = (here - below) / h - noise, (above - here) / h + noise
        verdict = "kink" if left <= min(hand, auto) and max(hand, auto) <= right else "fail"
        size = max(abs(hand), abs(auto), abs(central), noise / TOLERANCE)
        results.append({
            "loss": experiment.config.loss, "coordinate": f"{'Wb'[which]}{list(at)}",
            "scratch": hand, "concise": auto, "numerical": central, "relative_error": error / size,
            "verdict": "pass" if error / size <= TOLERANCE else verdict,
        })  # fmt: skip
    return results
