"""Judge the passes that one statement of a program made: each model's first epoch, and the log."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..findings import Result
from . import reports, slopes, wiring
from .steps import root
from .watching import Pass

MODELS = 8  # judged in one statement, at most
OF_THE_LOSS = {code for code, *_ in slopes.MISTAKES} | {"wrong-gradient", "one-batch"}
OTHER_LOSSES = {"label smoothing", "class weights"}


def training(passes: Sequence[Pass], raised: bool, idle: bool) -> list[Pass]:
    """The passes that were meant to train. With `idle`, repeated ones that change nothing too."""
    cut = passes[-1] if raised and not passes[-1].finished else None
    epochs = [served for served in passes if served.trained and served is not cut]
    if whole := [served for served in epochs if served.served > 1 or served.batches == 1]:
        return whole
    if len(epochs) == 1 and not any("train" in code.co_name for code in epochs[0].code):
        return []  # one step, as a demonstration
    repeated = [served for served in passes if served.finished and not served.held_out]
    return epochs or repeated[: idle and len(repeated) > 1]


def judge(epochs: Sequence[Pass], result: Result) -> None:
    if epochs[0].served == 1 < epochs[0].batches:
        result.add("one-batch", "each epoch ends after one batch: is a return indented too far?")
    if any(served.held_out and served.moved for served in epochs):
        result.add("wrong-batch", "it trains on the test set")
    if epochs[0].batches == 1:  # then each epoch is one step
        steps = [
            step
            for served in epochs[:6]
            if served.model is epochs[0].model
            for step in served.steps
        ]
        epochs = [replace(epochs[0], steps=steps)]
    firsts: dict[object, Pass] = {}
    for served in epochs:  # a model that gets new tensors at each step is known by its loop
        lasting = root(served.steps[-1].forward.W) is served.model
        firsts.setdefault(id(served.model) if lasting else tuple(served.site), served)
    for served in list(firsts.values())[:MODELS]:
        if rule := next(filter(None, wiring.diagnose(served, result)), None):
            momentum = f", momentum {rule.momentum:.2g}" * (rule.momentum > 0.01)
            result.note(f"SGD at rate {rule.rate:.3g}{momentum}")


def judge_log(passes: Sequence[Pass], printed: str, source: str, result: Result) -> None:
    """A loss that is not plain cross-entropy has no true value to be set against."""
    marks = OF_THE_LOSS & {*result.codes} | OTHER_LOSSES & {*result.conventions}
    other = bool(marks) or any(served.penalised for served in passes)
    sizes = {int(size) for size in re.findall(r"\b\d\d?_?000\b", source)}
    series = reports.printed(printed) | reports.plotted()
    reports.judge({k: v for k, v in series.items() if not (other and k[1])}, passes, sizes, result)
