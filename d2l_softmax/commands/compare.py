"""`compare`: train both tracks from one start on the same batches, and judge them."""

from dataclasses import dataclass

from ..base.errors import InputError, notify
from ..base.folders import Destination, Out
from ..base.report import Json, Progress, Table
from ..engine import devices
from ..engine.fit import Entry, fit
from ..engine.ledger import Ledger
from ..engine.lockstep import Followed, Lockstep, flat
from ..engine.problem import Problem
from ..runs import Run
from .comparison import Comparison, side_by_side


@dataclass(repr=False, eq=False)
class TrackComparison(Comparison):
    runs: dict[str, Run]
    ledger: Ledger

    def stopped(self) -> str | None:
        return "diverged" if self.ledger.diverged else super().stopped()

    @property
    def kinks(self) -> int:
        return self.ledger.kinks

    @property
    def weight_drift(self) -> float:
        """How far apart the two free runs' weights have ended."""
        ours, theirs = (flat([run.weight, run.bias]) for run in self.runs.values())
        return float((ours - theirs).abs().max())

    def conclude(self, problem: Problem) -> None:
        for run in self.runs.values():
            run.conclude(problem)

    def as_dict(self) -> Json:
        runs = {track: run.as_dict() for track, run in self.runs.items()}
        own = dict(weight_drift=self.weight_drift, kinks=self.kinks, runs=runs)
        return {"data": self.runs["scratch"].data} | super().as_dict() | own

    def blocks(self) -> list[str | Table]:
        kinks = f" (in {self.kinks} steps a value lay on a kink)" * bool(self.kinks)
        seconds = (
            f"{track} {sum(row['seconds'] for row in run.history):.2f} s"
            for track, run in self.runs.items()
        )
        summary = (
            f"{self.largest()}{kinks}\nThe free runs' weights end {self.weight_drift:.1e} apart. "
            f"Training: {', '.join(seconds)}\n{self.verdict()}"
        )
        remarks = self.runs["scratch"].remarks()
        return [self.title, side_by_side(self.histories()), *remarks, summary]

    def contents(self) -> dict[str, bytes]:
        runs = {track: run.contents() for track, run in self.runs.items() if run.history}
        files = {f"{track}/{name}": runs[track][name] for track in runs for name in runs[track]}
        return files | super().contents()


def compare(
    data: object = None,
    *,
    net: object = None,
    updater: object = None,
    out: Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: object,
) -> Comparison:
    """Train and judge both tracks. `options` are the command's, as in `dtype="float64"`.

    With `net`, `loss` and `updater`, as `train_ch3` takes them, judge those against PyTorch.
    """
    if options.get("compile"):
        raise InputError("compare judges the code as it is written, so it has no --compile")
    destination = Destination(out, "compare", save)
    with devices.full_precision():
        if net is not None or updater is not None or callable(options.get("loss")):
            from .compare_own import compare_own

            loss = options.pop("loss", None)
            return compare_own(data, net, loss, updater, destination, progress, **options)
        problem = Problem(data, **options)
        ledger = Ledger(problem.config, problem.dtype, problem.extent)
        runs = {track: Run.start(problem, track) for track in ("scratch", "concise")}
        title = runs["scratch"].headline()
        result = TrackComparison(title, runs, ledger.differences, ledger.first_failures, ledger)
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
