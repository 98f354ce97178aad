"""Alternate single epochs of the tuned loop and of each track, within one process.

A virtual machine's speed can shift between two processes by more than these loops differ.
"""

import json

import tuned
from common import args

from d2l_softmax.engine.fit import Entry
from d2l_softmax.engine.learners import LEARNERS
from d2l_softmax.engine.problem import Problem
from d2l_softmax.runs import Run

seconds: dict[str, list[float]] = {"tuned": [], "scratch": [], "concise": []}
ours = {}
for track, learner in LEARNERS.items():
    problem = Problem("fashion-mnist", device=args.device, compile=args.device != "cpu")
    fast = problem.accelerate(learner(problem.W, problem.b, problem.config))
    ours[track] = Entry(problem, fast, [Run.start(problem, track)])
for row in tuned.fit(0.1, 0, 60000):
    seconds["tuned"].append(row[3])
    for track, entry in ours.items():
        entry.advance()
        seconds[track].append(entry.seconds)
print(json.dumps(seconds))
