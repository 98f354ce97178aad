"""What every run of one configuration shares: data, starting weights and batch order."""

from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

import scratch

from . import config, devices
from .config import Config
from .data import dataset
from .data.loaders import Loader, Resident, Scaling
from .runs import TRACKS, Run


class Experiment:
    def __init__(
        self,
        data: Any = None,
        *,
        test_data: Any = None,
        label: str | int | None = None,
        device: str | torch.device = "auto",
        **options: Any,
    ) -> None:
        given = config.validate(options, scratch.LOSSES)
        chosen = Config(**given)
        self.dtype = getattr(torch, chosen.dtype)
        self.device = devices.choose(device, self.dtype)
        self.data = dataset.load(data, test_data, label, chosen.seed)
        schema, train = self.data.schema, self.data.train
        own_data = not dataset.is_name(self.data.origin["data"])
        channels = schema.shape[0] if schema.pixels else None
        usual = config.defaults(chosen.recipe, len(train), channels, own_data)
        self.config = settings = Config(**usual | given)

        held = {"test": self.data.test}
        if settings.validation:
            train, held["val"] = train.hold_out(settings.validation, settings.seed)
        pixel_scale = settings.pixel_scale if schema.pixels else None
        self.scaling = Scaling.fit(train.X, pixel_scale, settings.center)
        resident = partial(Resident, scaling=self.scaling, device=self.device, dtype=self.dtype)
        self.train = resident(train)
        self.held = {name: Loader(resident(split), 1024) for name, split in held.items()}

        generator = torch.Generator().manual_seed(settings.seed)
        shape = len(schema.classes), train.X[0].size
        W = torch.randn(shape, dtype=torch.float64, generator=generator) * settings.init_std
        self.W = W.to(self.device, self.dtype)
        self.b = self.W.new_zeros(len(W))

        count = min(256, len(train))  # spread evenly, since a file may be sorted by class
        X, y = self.train[torch.arange(count) * len(train) // count]
        first_loss = self.loss("scratch")(scratch.Model(self.W, self.b)(X), y)[0].mean()
        self.loss_limit = 100 * max(1, float(first_loss))
        if "lr" not in usual | given:
            lr = config.learning_rate(settings, channels, self.curvature(X))
            self.config = replace(settings, lr=lr)

    def curvature(self, X: Tensor) -> float:
        """The top eigenvalue of X^T X / N for some rows X, plus 1 for the bias."""
        X, settings = X.flatten(1).cpu().double(), self.config
        top = float(torch.linalg.eigvalsh(X @ X.T)[-1]) / len(X)
        if settings.loss == "squared":  # its slope has no bound, so one long row can upset it
            batches = Loader(self.train, 1024)
            longest = max(float(X.flatten(1).square().sum(1).max()) for X, _ in batches)
            top = max(top, longest / settings.batch_size / (1 - settings.momentum))
        return top + 1

    def batches(self) -> Loader:
        """A fresh loader. Each one deals the same batches, epoch after epoch."""
        generator = torch.Generator().manual_seed(self.config.seed ^ 0x5EED)
        return Loader(self.train, self.config.batch_size, shuffle=True, generator=generator)

    def loss(self, track: str) -> Any:
        loss, smoothing = TRACKS[track].LOSSES[self.config.loss], self.config.label_smoothing
        if not smoothing:
            return loss
        if track == "scratch":
            return partial(loss, smoothing=smoothing)
        return nn.CrossEntropyLoss(label_smoothing=smoothing)

    def trainer(self, track: str, grid: list[tuple[float, float]] | None = None) -> Any:
        """A track's trainer at the starting weights. A grid of (lr, weight_decay) makes a stack."""
        settings, W, b = self.config, self.W, self.b
        lr: Any = settings.lr
        weight_decay: Any = settings.weight_decay
        if grid:
            lr, weight_decay = W.new_tensor(grid).T.contiguous()[..., None, None]
            W, b = W.repeat(len(grid), 1, 1), b.repeat(len(grid), 1, 1)
        elif settings.compile:
            lr = W.new_tensor(lr)  # a new float each epoch would compile again
        cosine_epochs = settings.epochs if settings.schedule == "cosine" else None
        model = TRACKS[track].Model(W, b)
        trainer = TRACKS[track].Trainer(
            model, self.loss(track), lr, weight_decay, settings.momentum, cosine_epochs
        )
        if settings.compile:
            state = [*model.parameters(), *getattr(trainer, "velocities", [])]
            trainer.step = devices.compiled(
                trainer.step, state, min(settings.batch_size, len(self.train))
            )
        elif track == "scratch" and W.is_cpu and W.dtype == torch.float32:
            model.matmul = devices.cpu_matmul
        return trainer

    def divergence(self, row: dict[str, Any], lr: float, weight_decay: float) -> str | None:
        """Why the run with this epoch's scores has diverged, if it has."""
        losses = [row[name] for name in ("train_loss", "val_loss") if name in row]
        if lr * weight_decay > 2 * (1 + self.config.momentum):
            cause = (
                f"lr * weight_decay is {lr * weight_decay:g}, so the penalty overshoots and "
                "enlarges the weights at every step; lower --lr or the penalty"
            )
        elif not all(loss < self.loss_limit for loss in losses):
            worst = next(loss for loss in losses if not loss < self.loss_limit)
            cause = (
                f"the loss became {worst:.3g}; --lr {lr:g} is probably too large "
                f"for the {self.config.loss} loss on this data"
            )
        else:
            return None
        return f"Diverged in epoch {row['epoch']}: {cause}."

    @cached_property
    def origin(self) -> dict[str, Any]:
        return self.data.origin | {"test_fingerprint": self.data.test.fingerprint()}

    def new_run(self, track: str) -> Run:
        data = self.data
        return Run(
            data.name, track, str(self.device), asdict(self.config), self.origin, data.schema,
            self.scaling, self.W.cpu(), self.b.cpu(), test=data.test,
        )  # fmt: skip
