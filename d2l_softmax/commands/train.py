"""`train`: one track, epoch by epoch."""

import math
import time
from typing import Any

import torch
from torch import Tensor

from . import config, folders
from .data.loaders import Loader
from .errors import notify
from .experiment import Experiment
from .report import Progress, live
from .runs import TRACKS, Run


def scores(split: str, result: tuple[Tensor, Tensor], batches: Loader) -> dict[str, Any]:
    """A track's loss and accuracy, read from the device at once. A stack gives lists."""
    loss, accuracy = torch.stack(result).cpu().double()
    rows = len(batches.dataset)
    exact = (accuracy * rows).round() / rows  # 0.8331, not float32's 0.83310002
    return {f"{split}_loss": loss.tolist(), f"{split}_acc": exact.tolist()}


def run_epoch(
    experiment: Experiment, track: str, trainer: Any, batches: Loader, splits: list[str]
) -> dict[str, Any]:
    """Train for an epoch, then score the named splits."""
    with torch.inference_mode(track == "scratch" and not experiment.config.compile):
        start = time.perf_counter()
        row = scores("train", trainer.epoch(batches), batches)
        seconds = time.perf_counter() - start  # reading the scores has waited for the device
        for split in splits:
            held = experiment.held[split]
            row |= scores(split, TRACKS[track].evaluate(trainer.model, trainer.loss, held), held)
    return row | {"seconds": seconds}


class Training:
    """A run in progress. `run` always holds the last sound epoch."""

    def __init__(self, experiment: Experiment, track: str) -> None:
        self.experiment, self.run = experiment, experiment.new_run(track)
        self.trainer, self.batches = experiment.trainer(track), experiment.batches()
        if track == "concise":
            experiment.train.expand()  # MKL's products run a tenth faster after a plain gather

    def advance(self) -> None:
        experiment, run = self.experiment, self.run
        row: dict[str, Any] = {"epoch": len(run.history) + 1}
        row |= run_epoch(experiment, run.track, self.trainer, self.batches, list(experiment.held))
        weight, bias = (
            param.detach().to("cpu", copy=True) for param in self.trainer.model.parameters()
        )
        if not weight.isfinite().all():  # the epoch's last update is in no training loss
            row["train_loss"] = math.nan
        run.message = experiment.divergence(
            row, experiment.config.lr, experiment.config.weight_decay
        )
        if run.message:
            run.status = "diverged"
        else:
            run.weight, run.bias, run.history = weight, bias, [*run.history, row]


def train(
    data: Any = None,
    *,
    track: str = "scratch",
    out: folders.Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: Any,
) -> Run:
    """Train one track and save the run. `options` are the command's, as in `lr=0.3`."""
    config.require("track", track, config.one_of(TRACKS))
    progress = progress or live()
    with folders.claim(out, track, save) as folder:
        experiment = Experiment(data, **options)
        training = Training(experiment, track)
        run, epochs = training.run, experiment.config.epochs
        try:
            for done in range(1, epochs + 1):
                training.advance()
                if not run.ok:
                    notify(run.message)
                    break
                progress(done, epochs, run)
        except BaseException:
            run.status = "interrupted"
            if folder and run.history:
                notify(f"Keeping {len(run.history)} finished epochs in {folder}")
            raise
        finally:
            if folder and run.history:
                run.save(folder)
    return run
