"""`train`: one track, epoch by epoch."""

from ..base import config
from ..base.errors import notify
from ..base.folders import Destination, Out
from ..base.report import Progress
from ..engine import threads
from ..engine.fit import Training
from ..engine.learners import LEARNERS
from ..engine.problem import Problem
from ..runs import Run
from .monitor import monitored


@threads.one_thread()
def train(
    data: object = None,
    *,
    track: str = "scratch",
    out: Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: object,
) -> Run:
    """Train one track and save the run. `options` are the command's, as in `lr=0.3`."""
    config.require("track", track, config.one_of(LEARNERS))
    destination, problem = Destination(out, track, save), Problem(data, track, **options)
    problem.tune()
    run = Run.start(problem, track)
    learner = problem.accelerate(LEARNERS[track](problem.W, problem.b, problem.config))
    with monitored(run, problem, destination, progress) as monitor:
        monitor.fit([Training(problem, learner, [run])])
    if run.message:
        notify(run.message)
    return run
