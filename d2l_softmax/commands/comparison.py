"""What both kinds of `compare` give: two runs, their differences by step, and a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..base.report import Json, Table, dumps, thinned
from ..engine.differences import DRAWN, WORDS, Agreement
from ..engine.traces import Trace
from ..runs.report import Outcome

if TYPE_CHECKING:
    from ..plots import Figure

SCORES = "train_loss", "train_acc", "test_loss", "test_acc"


@dataclass(repr=False, eq=False)
class Comparison(Outcome):
    subject = "The tracks"
    title: str
    runs: Mapping[str, Trace]
    agreement: Agreement

    @property
    def differences(self) -> dict[str, list[float]]:
        """By step: "loss", "grad" and "update" at the same weights, and the free runs' "drift"."""
        return self.agreement.differences

    @property
    def first_failures(self) -> dict[str, int]:
        return self.agreement.first_failures

    @property
    def agree(self) -> bool | None:
        """None if the runs diverged or were interrupted before any disagreement."""
        if self.first_failures:
            return False
        return None if self.stopped() else True

    def stopped(self) -> str | None:
        runs = self.runs.values()
        if any(run.status == "diverged" for run in runs):
            return "diverged"
        if any(run.status == "interrupted" or not run.history for run in runs):
            return "was interrupted"
        return None

    @property
    def ok(self) -> bool:
        return bool(self.agree)

    @property
    def max_loss_diff(self) -> float:
        return max(self.differences["loss"], default=0.0)

    @property
    def max_grad_diff(self) -> float:
        return max(self.differences["grad"], default=0.0)

    @property
    def max_update_diff(self) -> float:
        return max(self.differences["update"], default=0.0)

    def largest(self) -> str:
        judged = [name for name in DRAWN if self.differences[name]]
        sizes = (f"{WORDS[name]} {max(self.differences[name]):.1e}" for name in judged)
        return f"Largest difference at the same weights: {', '.join(sizes) or 'none was judged'}"

    def verdict(self) -> str:
        if self.first_failures:
            names = [name for name in WORDS if name in self.first_failures]
            names.sort(key=self.first_failures.__getitem__)
            where = (f"the {WORDS[name]} from step {self.first_failures[name]:,}" for name in names)
            return f"{self.subject} DISAGREE: {', '.join(where)}."
        if how := self.stopped():
            return f"No verdict: the run {how}."
        return f"{self.subject} agree at all {len(self.differences['loss']):,} steps."

    def short_verdict(self) -> str:
        """For the figure."""
        return self.verdict().partition(":")[0].removesuffix(".")

    def as_dict(self) -> Json:
        names = "title", "agree", "max_loss_diff", "max_grad_diff", "max_update_diff"
        return {name: getattr(self, name) for name in names} | {
            "verdict": self.short_verdict(),
            **vars(self.agreement),
            "runs": {name: self.describe(run) for name, run in self.runs.items()},
        }

    def describe(self, run: Trace) -> Json:
        steps = run.steps and vars(run.steps)
        return {"status": run.status, "history": run.history, "steps": steps}

    def histories(self) -> dict[str, list[Json]]:
        return {track: run.history for track, run in self.runs.items()}

    def figure(self) -> "Figure":
        return draw(self.as_dict())

    def contents(self) -> dict[str, bytes]:
        return {"metrics.json": dumps(self.as_dict()).encode()}


def draw(saved: Json, log: bool = False) -> "Figure":
    """The figure of a comparison's metrics.json, which may be from an earlier release."""
    from .. import plots

    histories = {}
    for name, run in saved["runs"].items():
        label = f"{name}, diverged" if run["status"] == "diverged" else name
        histories[label] = run["history"]
    plain = {True: "They agree", False: "They DISAGREE", None: "No verdict"}[saved["agree"]]
    title, verdict = (
        saved.get("title", " against ".join(saved["runs"])),
        saved.get("verdict", plain),
    )
    tolerances = saved.get("tolerances", {})
    return plots.comparison(title, histories, saved["differences"], verdict, tolerances, log)


def side_by_side(histories: dict[str, list[Json]]) -> Table:
    pairs = thinned(list(zip(*histories.values())))
    rows = [[a["epoch"], *(row[name] for name in SCORES for row in (a, b))] for a, b in pairs]
    headings = [name.replace("_", " ") for name in SCORES]
    return Table(["epoch", *list(histories) * len(SCORES)], rows, headings)
