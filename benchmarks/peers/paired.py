"""Alternate single epochs of the tuned loop, of each track and of the floor, within one process.

A virtual machine's speed can shift between two processes by more than these loops differ.
"""

import json
import time

import torch
import tuned
from common import args

from d2l_softmax.engine import threads
from d2l_softmax.engine.fit import Training
from d2l_softmax.engine.learners import LEARNERS
from d2l_softmax.engine.problem import Problem
from d2l_softmax.runs import Run

problem = Problem("fashion-mnist", device=args.device, compile=args.device != "cpu")
trainings = {}
for track, learner in LEARNERS.items():
    fast = problem.accelerate(learner(problem.W, problem.b, problem.config))
    trainings[track] = Training(problem, fast, [Run.start(problem, track)])


def floor() -> float:
    """The seconds for gathering the batches and for the two products, on one thread."""
    dO, start = problem.W.new_ones(10, 256), time.perf_counter()
    for X, _ in problem.batches():
        X = X.flatten(1)
        _, dW = problem.W @ X.T, dO[:, : len(X)] @ X
    dW.cpu()  # which waits for a GPU
    return time.perf_counter() - start


cores, loop = torch.get_num_threads(), tuned.fit(0.1, 0, 60000)
seconds: dict[str, list[float]] = {}
for _ in range(args.epochs // 2):
    for count, name in (1, "tuned, one thread"), (cores, "tuned"):
        torch.set_num_threads(count)
        seconds.setdefault(name, []).append(next(loop)[3])
    with threads.one_thread():
        seconds.setdefault("floor", []).append(floor())
        for track, training in trainings.items():
            training.run_epoch()
            seconds.setdefault(track, []).append(training.traces[0].history[-1]["seconds"])
print(json.dumps(seconds))
