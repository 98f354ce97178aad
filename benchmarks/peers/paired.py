"""Alternate single epochs of the tuned loop and of each track, within one process.

A virtual machine's speed can shift between two processes by more than these loops differ.
"""

import json

import tuned
from common import args

from d2l_softmax.experiment import Experiment
from d2l_softmax.training import Training

seconds: dict[str, list[float]] = {"tuned": [], "scratch": [], "concise": []}
ours = [Training(Experiment("fashion-mnist", device=args.device), t) for t in list(seconds)[1:]]
for row in tuned.fit(0.1, 0, 60000):
    seconds["tuned"].append(row[3])
    for training in ours:
        training.advance()
        seconds[training.run.track].append(training.run.history[-1]["seconds"])
print(json.dumps(seconds))
