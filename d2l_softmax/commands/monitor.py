"""What surrounds training in every command: progress, interruption and saving."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from ..base import notebook
from ..base.errors import notify
from ..base.folders import Destination
from ..base.report import Progress
from ..base.signals import signals_raise
from ..engine.fit import Training, fit
from ..engine.problem import Problem
from ..runs.report import Outcome


class Monitor:
    """Fits `rounds` lists of learners in turn, and shows the result after each epoch."""

    def __init__(self, result: Outcome, epochs: int, rounds: int, progress: Progress | None):
        self.result, self.progress = result, progress
        self.epochs, self.total = epochs, rounds * epochs
        self.rounds_done = 0
        self.epochs_done = 0
        self.live = notebook.Live()

    def fit(
        self, trainings: Sequence[Training], collect: Callable[[], None] = lambda: None
    ) -> None:
        """`collect` brings the result up to date with the traces."""
        epoch = 0

        def after_epoch() -> None:
            nonlocal epoch
            epoch += 1
            collect()
            self.epochs_done = self.rounds_done * self.epochs + epoch
            if self.progress:
                self.progress(self.epochs_done, self.total, self.result)
            else:
                self.live.show(self.result.figure)

        fit(trainings, after_epoch)
        collect()  # the last epoch may have diverged
        self.rounds_done += 1


@contextlib.contextmanager
def monitored(
    result: Outcome,
    problem: Problem,
    destination: Destination,
    progress: Progress | None,
    rounds: int = 1,
) -> Iterator[Monitor]:
    """However the block ends, the finished epochs are concluded and saved."""
    monitor, finished = Monitor(result, problem.config.epochs, rounds, progress), False
    with signals_raise():
        try:
            yield monitor
            finished = True
        finally:
            if monitor.epochs_done:
                result.conclude(problem)
                destination.save(result)
                if result.folder and not finished:
                    notify(f"The finished epochs are kept in {result.folder}")
    if monitor.live.cell:
        monitor.live.show(result.figure)
        result.drawn_in = monitor.live.cell
