"""The one training loop: epochs, divergence, progress, interruption and saving."""

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..base import notebook
from ..base.errors import InputError, notify
from ..base.folders import Destination
from ..base.report import Json, Progress, Report
from .learners import Learner, Scores
from .problem import Problem


@dataclass(repr=False, eq=False)
class Trace:
    """One model as it stood after its last sound epoch."""

    config: Json
    weight: Tensor  # (C, D), on the CPU
    bias: Tensor
    history: list[Json] = field(default_factory=list)
    status: str = "finished"  # or "interrupted" or "diverged"
    message: str | None = None


class Outcome(Report):
    """A result that `fit` fills in."""

    def conclude(self, problem: Problem) -> None:
        """Work that waits for the last epoch, however training ends."""


class Entry:
    """A learner, a trace for each of its models, and its own deal of the batches."""

    def __init__(
        self, problem: Problem, learner: Learner, traces: Sequence[Trace], unseen: str = ""
    ) -> None:
        self.problem, self.learner, self.traces = problem, learner, traces
        self.batches = problem.batches(traces[0].config["batch_size"])
        self.held = {name: loader for name, loader in problem.held.items() if name != unseen}
        if learner.autograd:
            for rows in problem.train, *(loader.dataset for loader in self.held.values()):
                rows.expand()

    def live(self) -> list[Trace]:
        return [trace for trace in self.traces if trace.status != "diverged"]

    def advance(self) -> None:
        learner, K = self.learner, len(self.traces)
        with torch.inference_mode(not learner.autograd):
            start = time.perf_counter()
            scores = columns("train", learner.epoch(self.batches), len(self.problem.train))
            self.seconds = time.perf_counter() - start - learner.aside  # the read has waited
            for name, loader in self.held.items():
                scores |= columns(name, learner.evaluate(loader), len(loader.dataset))
            learner.end_epoch()
        W, b = (p.detach().to("cpu", copy=True) for p in learner.parameters())
        W, b = W.reshape(K, *W.shape[-2:]), b.reshape(K, -1)
        finite = W.flatten(1).sum(1).isfinite().tolist()  # the last update is in no training loss
        for k, trace in enumerate(self.traces):
            if trace.status == "diverged":
                continue
            row = {"epoch": len(trace.history) + 1} | {name: v[k] for name, v in scores.items()}
            losses = [row["train_loss"], row.get("val_loss", 0), 0 if finite[k] else math.nan]
            if cause := _divergence(trace.config, losses, self.problem.loss_limit):
                trace.status, trace.message = (
                    "diverged",
                    f"Diverged in epoch {row['epoch']}: {cause}.",
                )
            else:
                history = [*trace.history, row | {"seconds": self.seconds}]
                trace.weight, trace.bias, trace.history = W[k], b[k], history


def columns(split: str, scores: Scores, rows: int) -> dict[str, list[float]]:
    """Each model's loss and accuracy, in one read from the device."""
    loss, accuracy = torch.stack(scores).cpu().double().view(2, -1)
    exact = (accuracy * rows).round() / rows  # 0.8331, not float32's 0.83310002
    return {f"{split}_loss": loss.tolist(), f"{split}_acc": exact.tolist()}


@contextlib.contextmanager
def _signals_raise() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, unless the caller handles or ignores them."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in numbers if main and signal.getsignal(n) == signal.SIG_DFL]

    def stop(received: int, _: object) -> None:
        for number in numbers:  # a closing terminal signals twice, and saving must not be cut short
            signal.signal(number, signal.SIG_IGN)
        sys.exit(128 + received)

    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@_signals_raise()
def fit(
    problem: Problem,
    rounds: Iterable[Sequence[Entry]],
    result: Outcome,
    destination: Destination,
    progress: Progress | None,
    count: int = 1,
) -> None:
    """Train `count` rounds in turn. Within a round, the entries take each epoch side by side."""
    epochs, live, done = problem.config.epochs, notebook.Live(), 0
    entries: Sequence[Entry] = []
    try:
        for number, entries in enumerate(rounds):
            for epoch in range(1, epochs + 1):
                for entry in filter(Entry.live, entries):
                    entry.advance()
                if not any(map(Entry.live, entries)):
                    break
                done = number * epochs + epoch
                if progress:
                    progress(done, count * epochs, result)
                else:
                    live.show(result.figure)
    except BaseException as error:
        for trace in (trace for entry in entries for trace in entry.live()):
            trace.status = "interrupted"
        if isinstance(error, NotImplementedError) and problem.device.type != "cpu":
            lacks = f"--device {problem.device} lacks a kernel for the {problem.config.loss} loss"
            raise InputError(f"{lacks} of the concise track; use --device cpu") from error
        raise
    finally:
        if done:
            result.conclude(problem)
            destination.save(result)
            if result.folder and any(t.status == "interrupted" for e in entries for t in e.traces):
                notify(f"The finished epochs are kept in {result.folder}")
    if live.cell:
        live.show(result.figure)
        result.drawn_in = live.cell


def _divergence(config: Json, losses: list[float], limit: float) -> str | None:
    lr, shrink = config["lr"], config["lr"] * config["weight_decay"]
    if shrink > 2 * (1 + config["momentum"]):
        return (
            f"lr * weight_decay is {shrink:g}, so the penalty overshoots and "
            "enlarges the weights at every step; lower --lr or the penalty"
        )
    for loss in losses:
        if not loss < limit:
            return (
                f"the loss became {loss:.3g}; --lr {lr:g} is probably too large "
                f"for the {config['loss']} loss on this data"
            )
    return None
