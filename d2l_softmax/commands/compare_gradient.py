"""`compare(gradient=)`: a handwritten gradient against autograd."""

import warnings
from dataclasses import asdict
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..base.folders import Destination
from ..base.report import Progress
from ..engine.differences import Agreement
from ..engine.fit import Training
from ..engine.learners import Concise
from ..engine.problem import Problem
from ..engine.traces import Trace
from ..grader.findings import Stop
from ..grader.functions.gradient import Gradient
from ..grader.functions.kind import examine
from ..grader.training.gradient import OwnGradient
from ..runs.report import data_title
from .compare_own import OwnComparison
from .monitor import monitored


def compare_gradient(
    data: object,
    function: Any,
    destination: Destination,
    progress: Progress | None,
    **options: object,
) -> OwnComparison:
    if not callable(function):
        raise InputError("gradient must be a function (W, b, X, y) -> (loss, dW, db)")
    if options.get("loss", "cross-entropy") != "cross-entropy" or options.get("label_smoothing"):
        raise InputError("gradient= is judged as the mean of plain cross-entropy")
    problem = Problem(data, **{"device": "cpu"} | options)  # where NumPy works
    problem.tune()
    config = problem.config
    runs = {name: Trace(asdict(config), *problem.start) for name in ("yours", "PyTorch")}
    title = f"your gradient on {data_title(problem.data.name)}, lr {config.lr:g}"
    result = OwnComparison(f"{title}, batch size {config.batch_size}", runs, Agreement())
    result.settings = asdict(config) | {"data": problem.data.name, "model": "your gradient"}
    result.update_is_ours = True

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        way = examine(Gradient, function, result.row)
        if not isinstance(way, Gradient):
            return result
        own = OwnGradient(way, problem.W, problem.b, config, result.agreement)
        result.judge = own.judge
        built_in = Concise(problem.W, problem.b, config)
        trainings = [
            Training(problem, own, [runs["yours"]]),
            Training(problem, built_in, [runs["PyTorch"]]),
        ]
        try:
            with monitored(result, problem, destination, progress) as monitor:
                monitor.fit(trainings)
                result.conclude(problem)  # also if no epoch was finished
        except Stop as stop:
            result.row.add(stop.code, stop.message)
    return result
