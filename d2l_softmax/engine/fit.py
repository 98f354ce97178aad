"""The one training loop."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from ..base.report import Json
from ..data.loaders import Loader
from . import threads
from .learners import Learner
from .problem import Problem
from .traces import StepLog, Trace


class Training:
    """A learner, a trace for each of its models, and its own deal of the batches."""

    def __init__(
        self, problem: Problem, learner: Learner, traces: Sequence[Trace], unseen: str = ""
    ) -> None:
        """`unseen` names a held-out split that is not to be scored."""
        self.problem, self.learner, self.traces = problem, learner, traces
        self.batches = problem.batches(traces[0].config["batch_size"])
        self.held = {name: loader for name, loader in problem.held.items() if name != unseen}
        self.seconds = 0.0  # of training, in all epochs so far

    def running(self) -> list[Trace]:
        return [trace for trace in self.traces if trace.status != "diverged"]

    def run_epoch(self) -> None:
        learner, rows = self.learner, len(self.problem.train)
        threads.suit(min(rows, self.batches.batch_size), learner.parameters())
        for loader in self.batches, *self.held.values():
            loader.ahead = threads.has_spare_core()
        learner.log = log = StepLog()
        with torch.inference_mode(not learner.autograd):
            start = time.perf_counter()
            log.read(learner.epoch(self.batches))  # the read waits for the device
            seconds = time.perf_counter() - start - learner.judging_seconds
            scores = _columns("train", log.mean_loss, log.accuracy, rows)
            for name, loader in self.held.items():
                scores |= score(learner, name, loader)
            learner.end_epoch()
        self.seconds += seconds
        self.record(scores, log.batch_losses(), seconds)

    def record(self, scores: dict[str, list[float]], losses: np.ndarray, seconds: float) -> None:
        """Give each model's trace the epoch, unless the model has diverged in it."""
        K = len(self.traces)
        W, b = (param.detach().to("cpu", copy=True) for param in self.learner.parameters())
        W, b = W.reshape(K, *W.shape[-2:]), b.reshape(K, -1)
        finite = W.flatten(1).sum(1).isfinite().tolist()  # the last update is in no training loss
        for k, trace in enumerate(self.traces):
            if trace.status == "diverged":
                continue
            row = {name: values[k] for name, values in scores.items()} | {"seconds": seconds}
            watched = [row["train_loss"], row.get("val_loss", 0), 0 if finite[k] else math.nan]
            if cause := _divergence(trace.config, watched, self.problem.loss_limit):
                trace.diverge(cause)
            else:
                trace.add_epoch(row, losses[:, k], W[k], b[k])


def fit(trainings: Sequence[Training], after_epoch: Callable[[], None] = lambda: None) -> None:
    """Take each epoch with every learner in turn, until the last epoch or until all diverge."""
    problem = trainings[0].problem
    try:
        for _ in range(problem.config.epochs):
            for training in trainings:
                if training.running():
                    training.run_epoch()
            if not any(training.running() for training in trainings):
                return
            after_epoch()
    except BaseException as error:
        for training in trainings:
            for trace in training.running():
                trace.status = "interrupted"
        if isinstance(error, NotImplementedError) and problem.device.type != "cpu":
            raise problem.lacks_kernel() from error
        raise


def score(learner: Learner, split: str, loader: Loader) -> dict[str, list[float]]:
    """Each model's loss and accuracy on a held-out split, in one read from the device."""
    loss, accuracy = torch.stack(learner.evaluate(loader)).cpu().double().view(2, -1).numpy()
    return _columns(split, loss, accuracy, len(loader.dataset))


def _columns(
    split: str, loss: np.ndarray, accuracy: np.ndarray, rows: int
) -> dict[str, list[float]]:
    exact = (accuracy * rows).round() / rows  # 0.8331, not float32's 0.83310002
    return {f"{split}_loss": loss.tolist(), f"{split}_acc": exact.tolist()}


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
