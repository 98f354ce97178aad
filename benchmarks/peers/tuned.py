"""A tuned PyTorch script: resident tensors, index_select, and one read by the host an epoch."""

import json
import time
from collections.abc import Iterator

import torch
from common import args, read, report
from torch import nn

(X, y), (X_test, y_test) = (
    (torch.from_numpy(X).to(args.device).float().div_(255), torch.from_numpy(y).to(args.device))
    for X, y in map(read, ("train", "t10k"))
)


def fit(lr: float, weight_decay: float, rows: int) -> Iterator[tuple[float, ...]]:
    net, criterion = nn.Linear(784, 10, device=args.device), nn.CrossEntropyLoss()
    nn.init.normal_(net.weight, std=0.01)
    nn.init.zeros_(net.bias)
    optimizer = torch.optim.SGD(net.parameters(), lr, weight_decay=weight_decay, fused=X.is_cuda)
    for _ in range(args.epochs):
        start, sums = time.perf_counter(), torch.zeros(2, device=args.device)
        total, right = sums
        order = torch.randperm(rows, device=args.device)
        for batch, labels in zip(order.split(256), y[order].split(256)):
            logits = net(X.index_select(0, batch))
            loss = criterion(logits, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total.add_(loss.detach(), alpha=len(batch))
            right += (logits.argmax(1) == labels).sum()
        scores, seconds = (sums / rows).tolist(), time.perf_counter() - start
        with torch.no_grad():
            accuracy = (net(X_test).argmax(1) == y_test).float().mean().item()
        yield *scores, accuracy, seconds


if __name__ == "__main__" and args.grid:
    runs = [list(fit(lr, weight_decay, 54000)) for lr, weight_decay in args.grid]
    results = [{"train_loss": run[-1][0]} for run in runs]
    print(json.dumps({"results": results, "seconds": sum(row[3] for run in runs for row in run)}))
elif __name__ == "__main__":
    report(list(fit(0.1, 0, 60000)))
