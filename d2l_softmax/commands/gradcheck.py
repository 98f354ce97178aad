"""`gradcheck`: the hand-derived gradient against autograd and central differences."""

import sys
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..base import config
from ..base.config import Config
from ..base.report import Json, Report, Table
from ..engine import threads
from ..engine.learners import LEARNERS, Scratch
from ..engine.problem import Problem
from ..tracks import concise, scratch

TOLERANCE = 1e-6  # relative


@dataclass(repr=False, eq=False)
class GradientCheck(Report):
    data: str
    results: list[Json]  # one a coordinate

    @property
    def ok(self) -> bool:
        return all(row["verdict"] != "fail" for row in self.results)

    @property
    def max_relative_error(self) -> float:
        return max(
            (row["relative_error"] for row in self.results if row["verdict"] != "kink"), default=0.0
        )

    def as_dict(self) -> Json:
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
        header = ["loss", "coordinate", " hand-derived", " autograd", " central diff."]
        header += ["rel. error", "verdict"]
        return [f"One batch of {self.data}, in float64", Table(header, rows), summary]


@threads.one_thread()
def gradcheck(data: object = None, *, coordinates: int = 8, **options: object) -> GradientCheck:
    """Check sampled coordinates of W and b, for one `loss` or, by default, for all."""
    config.require("coordinates", coordinates, config.COUNT)
    problem = Problem(data, **options | {"dtype": "float64"})
    one = options.get("loss") or problem.config.label_smoothing
    batch = next(iter(problem.batches()))
    generator = torch.Generator().manual_seed(problem.config.seed)
    results = []
    for loss in [problem.config.loss] if one else scratch.LOSSES | concise.LOSSES:
        settings = replace(problem.config, loss=loss, lr=1.0, momentum=0.0)
        results += _check(problem, settings, batch, coordinates, generator)
    return GradientCheck(problem.data.name, results)


def _check(
    problem: Problem,
    settings: Config,
    batch: tuple[Tensor, Tensor],
    count: int,
    generator: torch.Generator,
) -> list[Json]:
    (X, y), start = batch, Scratch(problem.W, problem.b, settings)
    model, grads = start.model, []
    for track in LEARNERS.values():  # at lr 1 a step moves by the whole gradient, penalty included
        learner = track(problem.W, problem.b, settings)
        learner.step(X, y)
        grads.append([a - b for a, b in zip(start.parameters(), learner.parameters())])

    def objective(param: Tensor, at: tuple[int, ...], shift: float) -> float:
        kept = float(param[at])
        param[at] = kept + shift
        penalty = settings.weight_decay / 2 * model.W.square().sum()
        value = start.loss(model(X), y)[0].mean() + penalty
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
        hand, auto = (float(grad[which][at]) for grad in grads)
        central, noise = (above - below) / (2 * h), 8 * sys.float_info.epsilon * max(1, here) / h
        error = max(abs(hand - central), abs(auto - central))
        # On either side of a kink the slopes differ, and any gradient between them is right.
        left, right = (here - below) / h - noise, (above - here) / h + noise
        verdict = "kink" if left <= min(hand, auto) and max(hand, auto) <= right else "fail"
        size = max(abs(hand), abs(auto), abs(central), noise / TOLERANCE)
        results.append({
            "loss": settings.loss, "coordinate": f"{'Wb'[which]}{list(at)}",
            "scratch": hand, "concise": auto, "numerical": central, "relative_error": error / size,
            "verdict": "pass" if error / size <= TOLERANCE else verdict,
        })  # fmt: skip
    return results
