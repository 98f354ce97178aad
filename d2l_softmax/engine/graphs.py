"""Capture a learner's unchanged steps as a CUDA graph, and replay it."""

import functools

import torch
from torch import Tensor

from ..data.loaders import Loader
from .branches import Branches
from .learners import Batches, Learner, Optimising
from .traces import Scores, stack_scores

DEVICES = {"cuda"}
MOST_STEPS = 8  # in one graph. More gain little, and each costs an eager step's time to capture
MOST_VALUES = 2**23  # weights, features and logits in one graph, which holds some ten times this
BRANCHES = 8  # that may run side by side


class Replayed(Learner):
    """A step is some forty tiny kernels, and a graph launches them all for the price of one.

    The epoch is cut into blocks of a few batches. A graph gathers a block's rows and takes its
    steps. It repeats fixed work, so the shorter last block needs a graph of its own.
    """

    def __init__(self, learner: Optimising) -> None:
        self.learner, self.autograd = learner, learner.autograd
        self.device = learner.parameters()[0].device
        self.graphs: dict[int, Graph | None] = {}  # by a block's rows. None if it has come once

    def epoch(self, batches: Batches) -> Scores:
        assert isinstance(batches, Loader) and self.log
        steps = self.steps_in_a_block(batches)
        if steps == 0:
            self.learner.log = self.log
            return self.learner.epoch(batches)

        order = batches.order().to(self.device)
        with torch.cuda.device(self.device):
            blocks = order.split(steps * batches.batch_size)
            table = torch.cat([self.run_block(batches, rows) for rows in blocks])
        self.log.add_table(table, batches.sizes())
        self.learner.schedule()
        loss, accuracy = table.sum(0) / len(order)
        return loss, accuracy

    def steps_in_a_block(self, batches: Loader) -> int:
        """0 where a graph cannot serve."""
        if batches.dataset.X.device != self.device:
            return 0  # the rows are too many for the device, and stream from the host
        W, b = self.learner.parameters()
        values = W.numel() + batches.sizes()[0] * (W.shape[-1] + b.numel())
        return min(MOST_STEPS, MOST_VALUES // values)

    def run_block(self, batches: Loader, rows: Tensor) -> Tensor:
        """The first of its length runs eagerly, which loads the kernels and starts the momentum."""
        if len(rows) not in self.graphs:
            self.graphs[len(rows)] = None
            return take_steps(self.learner, batches, rows)
        graph = self.graphs[len(rows)] or Graph(self.learner, batches, rows)
        self.graphs[len(rows)] = graph
        return graph.replay(rows, self.learner.rate())

    def step(self, X: Tensor, y: Tensor) -> Scores:
        return self.logged(self.learner.step(X, y), y)

    def parameters(self) -> list[Tensor]:
        return self.learner.parameters()

    def logits(self, X: Tensor) -> Tensor:
        return self.learner.logits(X)

    def evaluate(self, batches: Batches) -> Scores:
        return self.learner.evaluate(batches)


def take_steps(learner: Learner, batches: Loader, rows: Tensor) -> Tensor:
    """Learn from these rows batch by batch, and return the table of the steps' scores."""
    return stack_scores([learner.step(X, y) for X, y in batches.fetch(rows)])


@functools.cache
def streams(device: torch.device) -> list[torch.cuda.Stream]:
    """One to capture on, then the branches'.

    They are made once, so that no branch runs on a stream that another graph was captured on:
    freeing that graph may free the memory that the stream's matrix products work in.
    """
    return [torch.cuda.Stream(device) for _ in range(1 + BRANCHES)]


class Graph:
    """`take_steps`, recorded. It reads and writes the same memory at every replay."""

    def __init__(self, learner: Optimising, batches: Loader, rows: Tensor) -> None:
        self.graph = torch.cuda.CUDAGraph()
        trunk, *branches = streams(rows.device)
        # Recording begins outside inference mode, as it makes tensors that all graphs share.
        with torch.inference_mode(False):
            self.rows = rows.clone()
            self.rate = torch.zeros((), dtype=learner.parameters()[0].dtype, device=rows.device)
            with (
                # "relaxed" lets other threads and the garbage collector use CUDA meanwhile.
                torch.cuda.graph(self.graph, stream=trunk, capture_error_mode="relaxed"),
                learner.rate_from(self.rate),
                torch.inference_mode(not learner.autograd),
                Branches(branches, rows.device),
            ):
                self.table = take_steps(learner, batches, self.rows)  # this runs nothing yet

    def replay(self, rows: Tensor, rate: float) -> Tensor:
        self.rows.copy_(rows)
        self.rate.fill_(rate)
        self.graph.replay()
        return self.table.clone()
