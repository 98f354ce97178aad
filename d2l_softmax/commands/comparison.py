"""What both kinds of `compare` give: two runs, their differences by step, and a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..base.report import Json, Table, dumps, thinned
from ..engine.fit import Outcome, Trace
from ..engine.ledger import WORDS

if TYPE_CHECKING:
    from ..plots import Figure

SCORES = "train_loss", "train_acc", "test_loss", "test_acc"


@dataclass(repr=False, eq=False)
class Comparison(Outcome):
    subject = "The tracks"
    title: str
    runs: Mapping[str, Trace]
    differences: dict[str, list[float]]  # by step: loss, grad and update at the same weights; drift
    first_failures: dict[str, int]  # quantity -> step

    @property
    def agree(self) -> bool | None:
        """None if the runs diverged or were interrupted before any disagreement."""
        if self.first_failures:
            return False
        return (self.stopped() is None) or None

    def stopped(self) -> str | None:
        states = {
            run.status if run.history or run.message else "interrupted"
            for run in self.runs.values()
        }
        if "diverged" in states:
            return "diverged"
        return "was interrupted" if "interrupted" in states else None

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
        judged = [name for name in ("loss", "grad", "update") if self.differences[name]]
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

    def as_dict(self) -> Json:
        names = "agree max_loss_diff max_grad_diff max_update_diff first_failures differences"
        runs = {
            name: {"status": run.status, "history": run.history} for name, run in self.runs.items()
        }
        return {name: getattr(self, name) for name in names.split()} | {"runs": runs}

    def histories(self) -> dict[str, list[Json]]:
        return {track: run.history for track, run in self.runs.items()}

    def figure(self) -> "Figure":
        from ..plots import comparison

        verdict = self.verdict().partition(":")[0]
        notes = {name: ", diverged" * (run.status == "diverged") for name, run in self.runs.items()}
        histories = {name + notes[name]: rows for name, rows in self.histories().items()}
        return comparison(self.title, histories, self.differences, verdict)

    def contents(self) -> dict[str, bytes]:
        return {"metrics.json": dumps(self.as_dict()).encode()}


def side_by_side(histories: dict[str, list[Json]]) -> Table:
    pairs = thinned(list(zip(*histories.values())))
    rows = [[a["epoch"], *(row[name] for name in SCORES for row in (a, b))] for a, b in pairs]
    headings = [name.replace("_", " ") for name in SCORES]
    return Table(["epoch", *list(histories) * len(SCORES)], rows, headings)
