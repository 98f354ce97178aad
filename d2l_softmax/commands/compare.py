"""`compare`: train both tracks from one start on the same batches, and judge them."""

from dataclasses import asdict, dataclass
from pathlib import Path

from .. import tracks
from ..base.config import Config
from ..base.errors import InputError, notify, printable
from ..base.folders import Destination, Out
from ..base.report import Json, Progress, Table
from ..engine import devices, threads
from ..engine.differences import flat
from ..engine.fit import Training
from ..engine.learners import Scratch
from ..engine.lockstep import Lockstep
from ..engine.problem import Problem
from ..engine.traces import Trace
from ..grader.tracks import Departure, at_extremes, first_departure
from ..runs import Run
from .comparison import Comparison, side_by_side
from .monitor import monitored


@dataclass(repr=False, eq=False)
class TrackComparison(Comparison):
    runs: dict[str, Run]
    lockstep: Lockstep
    agree_at_extremes: bool | None = None  # None for a loss that takes no exp, which is not probed
    departure: Departure | None = None  # the first function that is wrong

    def explain(self) -> None:
        """Probe the tracks' functions one by one, to name the cause of a disagreement."""
        config = self.lockstep.limits.config
        overflow = None
        if config.loss == "cross-entropy":
            overflow = at_extremes()
            self.agree_at_extremes = overflow is None
        if self.first_failures or overflow:
            self.departure = first_departure(config.loss, config.batch_size) or overflow

    @property
    def ok(self) -> bool:
        return super().ok and self.agree_at_extremes is not False

    def stopped(self) -> str | None:
        return "diverged" if self.lockstep.diverged else super().stopped()

    @property
    def kinks(self) -> int:
        return self.lockstep.kinks

    @property
    def weight_drift(self) -> float:
        """How far apart the two free runs' weights have ended."""
        ours, theirs = (flat([run.weight, run.bias]) for run in self.runs.values())
        return float((ours - theirs).abs().max())

    def conclude(self, problem: Problem) -> None:
        for run in self.runs.values():
            run.conclude(problem)

    def verdict(self) -> str:
        verdict = super().verdict()
        if not self.agree or self.agree_at_extremes is None:
            return verdict
        extremes = "and" if self.agree_at_extremes else "but NOT"
        return f"{verdict.removesuffix('.')}, {extremes} at extreme logits."

    def cause(self) -> list[str]:
        if self.departure:
            return [str(self.departure)]
        if self.first_failures.keys() & {"loss", "grad"}:
            losses = map(tracks.describe, (self.lockstep.shadow.own_loss, self.lockstep.own_loss))
            return [f"No other function is wrong on small inputs: see {' and '.join(losses)}."]
        if self.first_failures:
            return ["Every function is right on small inputs, so the cause was not found."]
        return []

    def describe(self, run: Trace) -> Json:
        assert isinstance(run, Run)
        return run.as_dict()

    def as_dict(self) -> Json:
        return super().as_dict() | {
            "data": self.runs["scratch"].data,
            "tracks_folder": str(tracks.FOLDER),
            "agree_at_extremes": self.agree_at_extremes,
            "departure": self.departure and asdict(self.departure),
            "weight_drift": self.weight_drift,
            "kinks": self.kinks,
        }

    def blocks(self) -> list[str | Table]:
        largest = self.largest()
        if self.kinks:
            largest += f" (in {self.kinks} steps a value lay on a kink)"
        seconds = ", ".join(
            f"{track} {sum(row['seconds'] for row in run.history):.2f} s"
            for track, run in self.runs.items()
        )
        drift = f"The free runs' weights end {self.weight_drift:.1e} apart. Training: {seconds}"
        stops = [
            f"The {track} run diverged in epoch {len(run.history) + 1}."
            for track, run in self.runs.items()
            if run.status == "diverged"
        ]
        lines = [which_tracks(), largest, *(stops or [drift]), self.verdict(), *self.cause()]
        blocks: list[str | Table] = [self.title]
        if all(self.histories().values()):
            blocks.append(side_by_side(self.histories()))
        run = self.runs["scratch"]
        return [*blocks, *run.remarks(), *run.last_line(), "\n".join(lines)]

    def contents(self) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for track, run in self.runs.items():
            if run.history:
                files |= {f"{track}/{name}": content for name, content in run.contents().items()}
        return files | super().contents()


def which_tracks() -> str:
    """An edit of one copy does nothing if another copy is the installed one."""
    if Path.cwd().resolve() == tracks.FOLDER:
        return "The tracks that ran are scratch/ and concise/ in the current folder."
    sentence = printable(f"The tracks that ran are scratch/ and concise/ in {tracks.FOLDER}")
    if Path("scratch/train.py").is_file():
        return f"{sentence}, NOT those in the current folder. To use those, run: pip install -e ."
    return sentence


@threads.one_thread()
def compare(
    data: object = None,
    *,
    net: object = None,
    updater: object = None,
    gradient: object = None,
    out: Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: object,
) -> Comparison:
    """Train and judge both tracks. `options` are the command's, as in `dtype="float64"`.

    With `net`, `loss` and `updater`, as `train_ch3` takes them, judge those against PyTorch.
    With `gradient`, a function (W, b, X, y) -> (loss, dW, db), judge that against autograd.
    """
    if options.get("compile"):
        raise InputError("compare judges the code as it is written, so it has no --compile")
    destination = Destination(out, "compare", save)
    with devices.full_precision():
        has_pieces = net is not None or updater is not None or callable(options.get("loss"))
        if gradient is not None:
            from .compare_gradient import compare_gradient

            if has_pieces:
                raise InputError("give gradient alone, without net, loss or updater")
            return compare_gradient(data, gradient, destination, progress, **options)
        if has_pieces:
            from .compare_own import compare_own

            loss = options.pop("loss", None)
            return compare_own(data, net, loss, updater, destination, progress, **options)
        try:
            return _compare_tracks(data, options, destination, progress)
        except Exception as error:  # an edited track may raise anything
            if isinstance(error, InputError | OSError | MemoryError):
                raise
            if departure := first_departure(str(options.get("loss") or Config.loss)):
                raise InputError(departure.in_one_line()) from error
            raise


def _compare_tracks(
    data: object, options: Json, destination: Destination, progress: Progress | None
) -> TrackComparison:
    problem = Problem(data, "concise", **options)
    problem.tune()
    runs = {track: Run.start(problem, track) for track in ("scratch", "concise")}
    scratch_run = Scratch(problem.W, problem.b, problem.config)
    lockstep = Lockstep(problem, scratch_run)
    result = TrackComparison(runs["scratch"].headline(), runs, lockstep.agreement, lockstep)
    trainings = [
        Training(problem, scratch_run, [runs["scratch"]]),
        Training(problem, lockstep, [runs["concise"]]),
    ]
    with monitored(result, problem, destination, progress) as monitor:
        monitor.fit(trainings)
        result.explain()
    if result.agree is None:  # after a disagreement, the rate is not the likely cause
        notify(runs["scratch"].message or runs["concise"].message or "The run diverged.")
    return result
