"""`compare`: train both tracks from one start on the same batches, and judge them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..base.errors import InputError, notify
from ..base.folders import Destination, Out
from ..base.report import Json, Progress, Table, dumps, thinned
from ..engine import devices
from ..engine.fit import Entry, Outcome, fit
from ..engine.ledger import WORDS, Ledger
from ..engine.lockstep import Followed, Lockstep, flat
from ..engine.problem import Problem
from ..runs import Run

if TYPE_CHECKING:
    from ..plots import Figure

SCORES = "train_loss", "train_acc", "test_loss", "test_acc"


@dataclass(repr=False, eq=False)
class Comparison(Outcome):
    runs: dict[str, Run]
    differences: dict[str, list[float]]  # by step: loss, grad and update at the same weights; drift
    first_failures: dict[str, int]  # quantity -> step
    ledger: Ledger | None = None

    @property
    def agree(self) -> bool | None:
        """None if the runs diverged or were interrupted before any disagreement."""
        if self.first_failures:
            return False
        return (all(run.ok for run in self.runs.values()) and not self.unjudged) or None

    @property
    def unjudged(self) -> bool:
        return bool(self.ledger and self.ledger.diverged)

    @property
    def ok(self) -> bool:
        return bool(self.agree)

    @property
    def kinks(self) -> int:
        return self.ledger.kinks if self.ledger else 0

    @property
    def max_loss_diff(self) -> float:
        return max(self.differences["loss"], default=0.0)

    @property
    def max_grad_diff(self) -> float:
        return max(self.differences["grad"], default=0.0)

    @property
    def max_update_diff(self) -> float:
        return max(self.differences["update"], default=0.0)

    @property
    def weight_drift(self) -> float:
        """How far apart the two free runs' weights have ended."""
        ours, theirs = (flat([run.weight, run.bias]) for run in self.runs.values())
        return float((ours - theirs).abs().max())

    def verdict(self) -> str:
        if self.first_failures:
            names = [name for name in WORDS if name in self.first_failures]
            names.sort(key=self.first_failures.__getitem__)
            where = (f"the {WORDS[name]} from step {self.first_failures[name]:,}" for name in names)
            return f"The tracks DISAGREE: {', '.join(where)}."
        if not self.agree:
            diverged = self.unjudged or any(run.message for run in self.runs.values())
            return f"No verdict: the run {'diverged' if diverged else 'was interrupted'}."
        return f"The tracks agree at all {len(self.differences['loss']):,} steps."

    def conclude(self, problem: Problem) -> None:
        for run in self.runs.values():
            run.conclude(problem)

    def as_dict(self) -> Json:
        names = (
            "agree max_loss_diff max_grad_diff max_update_diff weight_drift kinks first_failures"
        )
        return {
            "data": self.runs["scratch"].data,
            **{name: getattr(self, name) for name in names.split()},
            "runs": {track: run.as_dict() for track, run in self.runs.items()},
            "differences": self.differences,
        }

    def blocks(self) -> list[str | Table]:
        kinks = f" (in {self.kinks} steps a value lay on a kink)" * bool(self.kinks)
        seconds = (
            f"{track} {sum(row['seconds'] for row in run.history):.2f} s"
            for track, run in self.runs.items()
        )
        summary = (
            f"Largest difference at the same weights: loss {self.max_loss_diff:.1e}, "
            f"gradient {self.max_grad_diff:.1e}, update {self.max_update_diff:.1e}{kinks}\n"
            f"The free runs' weights end {self.weight_drift:.1e} apart. "
            f"Training: {', '.join(seconds)}\n"
        )
        run = self.runs["scratch"]
        return [
            run.headline(),
            side_by_side(self.histories()),
            *run.remarks(),
            summary + self.verdict(),
        ]

    def histories(self) -> dict[str, list[Json]]:
        return {track: run.history for track, run in self.runs.items()}

    def figure(self) -> "Figure":
        from ..plots import comparison

        title, verdict = self.runs["scratch"].headline(), self.verdict().partition(":")[0]
        return comparison(title, self.histories(), self.differences, verdict)

    def contents(self) -> dict[str, bytes]:
        runs = {track: run.contents() for track, run in self.runs.items() if run.history}
        files = {f"{track}/{name}": runs[track][name] for track in runs for name in runs[track]}
        return files | {"metrics.json": dumps(self.as_dict()).encode()}


def side_by_side(histories: dict[str, list[Json]]) -> Table:
    pairs = thinned(list(zip(*histories.values())))
    rows = [[a["epoch"], *(row[name] for name in SCORES for row in (a, b))] for a, b in pairs]
    headings = [name.replace("_", " ") for name in SCORES]
    return Table(["epoch", *list(histories) * len(SCORES)], rows, headings)


def compare(
    data: object = None,
    *,
    out: Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: object,
) -> Comparison:
    """Train and judge both tracks. `options` are the command's, as in `dtype="float64"`."""
    if options.get("compile"):
        raise InputError("compare judges the tracks as they are written, so it has no --compile")
    destination = Destination(out, "compare", save)
    with devices.full_precision():
        problem = Problem(data, **options)
        ledger = Ledger(problem.config, problem.dtype, problem.extent)
        runs = {track: Run.start(problem, track) for track in ("scratch", "concise")}
        result = Comparison(runs, ledger.differences, ledger.first_failures, ledger)
        rival = Followed(problem.W, problem.b, problem.config, ledger)
        judged = Lockstep(problem.W, problem.b, problem.config, rival)
        entries = [
            Entry(problem, rival, [runs["concise"]]),
            Entry(problem, judged, [runs["scratch"]]),
        ]
        fit(problem, [entries], result, destination, progress)
    if message := runs["scratch"].message or runs["concise"].message:
        notify(message)
    return result
