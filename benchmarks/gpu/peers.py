"""What an expert would write for a GPU: a tuned eager loop, and the same one captured by hand."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

BATCH_SIZE = 256


class TunedLoop:
    """Resident floats, a fused optimizer, and one read by the host per epoch."""

    def __init__(self, X: Tensor, y: Tensor) -> None:
        self.X, self.y = X, y
        self.net = nn.Linear(X.shape[1], 10).to(X.device)
        self.optimizer = torch.optim.SGD(self.net.parameters(), 0.1, fused=X.is_cuda)
        self.sums = torch.zeros(2).to(X.device)
        self.full_step: Callable[[Tensor], None] = self.step

    def step(self, rows: Tensor) -> None:
        logits, y = self.net(self.X.index_select(0, rows)), self.y.index_select(0, rows)
        loss = nn.functional.cross_entropy(logits, y)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.sums += torch.stack([loss.detach() * len(rows), (logits.argmax(1) == y).sum()])

    def capture(self) -> None:
        """The gather and the sums are inside the graph, so a step is one copy and one launch."""
        rows = torch.arange(BATCH_SIZE).to(self.X.device)
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.step(rows)
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            self.step(rows)

        def replay(batch: Tensor) -> None:
            rows.copy_(batch)
            graph.replay()

        self.full_step = replay

    def epoch(self) -> tuple[float, float]:
        """Its seconds, and its mean loss."""
        start = time.perf_counter()
        self.sums.zero_()
        for rows in torch.randperm(len(self.y)).to(self.X.device).split(BATCH_SIZE):
            if len(rows) == BATCH_SIZE:
                self.full_step(rows)
            else:
                self.step(rows)
        loss = float(self.sums[0]) / len(self.y)  # the read waits for the device
        return time.perf_counter() - start, loss
