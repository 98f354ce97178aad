"""`--compile`: capture a learner's unchanged step as a CUDA graph, and replay it."""

import torch
from torch import Tensor

from ..tracks import scratch
from .learners import Batches, Learner, Optimising
from .traces import Scores


class Replayed(Learner):
    """A step is some thirty tiny kernels, and a graph launches them all for the price of one.

    A graph repeats fixed work on fixed storage. So each batch is copied into the same buffers,
    a short batch runs eagerly, and a new learning rate needs a new capture.
    """

    def __init__(self, learner: Optimising) -> None:
        self.learner, self.autograd = learner, learner.autograd
        self.batch: list[Tensor] = []
        self.rate: float | None = None

    def step(self, X: Tensor, y: Tensor) -> Scores:
        self.batch = self.batch or [X.clone(), y.clone()]
        if X.shape != self.batch[0].shape:
            return self.logged(self.learner.step(X, y), y)
        self.batch[0].copy_(X)
        self.batch[1].copy_(y)
        if self.rate != self.learner.rate():
            self.capture()
        self.graph.replay()
        loss, count = self.scores  # the graph's own buffers, which the next step overwrites
        return self.logged((loss.clone(), count.clone()), y)

    def capture(self) -> None:
        with torch.cuda.device(self.batch[0].device):
            if self.rate is None:
                self.warm_up()
            self.graph, self.rate = torch.cuda.CUDAGraph(), self.learner.rate()
            with torch.cuda.graph(self.graph, stream=self.stream):  # records, and runs nothing
                self.scores = self.learner.step(*self.batch)

    def warm_up(self) -> None:
        """Let the libraries make their workspaces and the optimizer its buffers, then undo it."""
        before = [tensor.clone() for tensor in self.learner.state()]
        self.stream = torch.cuda.Stream()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            for _ in range(3):
                self.learner.step(*self.batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        state = self.learner.state()
        for tensor, value in zip(state, before):
            tensor.copy_(value)
        for new_buffer in state[len(before) :]:
            new_buffer.zero_()

    def epoch(self, batches: Batches) -> Scores:
        scores = scratch.average(self.step, batches)
        self.learner.schedule()
        return scores

    def parameters(self) -> list[Tensor]:
        return self.learner.parameters()

    def logits(self, X: Tensor) -> Tensor:
        return self.learner.logits(X)

    def evaluate(self, batches: Batches) -> Scores:
        return self.learner.evaluate(batches)
