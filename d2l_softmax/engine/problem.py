"""What every run of one configuration shares: data, starting weights and batch order."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch

from ..base import config
from ..base.config import Config
from ..base.errors import InputError, notify
from ..base.report import Json
from ..data import dataset, readers, torch_data
from ..data.loaders import Loader, Resident
from ..data.options import NAMES as READING_OPTIONS
from ..data.scaling import Scaling
from ..tracks import concise, scratch
from . import cross_validation, devices, speed
from .graphs import Replayed
from .learners import LEARNERS, Learner, Optimising

SOURCE_OPTIONS = "test_data", *READING_OPTIONS
GRAPH_DEVICES = {"cuda"}


class Problem:
    def __init__(
        self, data: object = None, track: str = "scratch", models: int = 1, /, **options: object
    ) -> None:
        """`track` measures the starting loss, so that training one track needs only that one.

        `models` is how many will be trained, which `auto` weighs in choosing the device.
        """
        device = str(options.pop("device", "auto"))
        source: Json = {name: options.pop(name) for name in SOURCE_OPTIONS if name in options}
        self.given = config.validate(options, scratch.LOSSES | concise.LOSSES)
        asked = Config(**self.given)
        self.dtype: torch.dtype = getattr(torch, asked.dtype)
        if device != "auto":
            devices.choose(device, self.dtype)  # a refusal should not wait for the data
        speed.keep_heap()

        self.data = dataset.load(data, seed=asked.seed, validation=asked.validation, **source)
        self.own_data = not readers.is_name(self.data.origin["data"])
        encoder, rows = self.data.encoder, len(self.data.train)
        channels, features = encoder.shape[0] if encoder.pixels else None, math.prod(encoder.shape)
        usual = config.defaults(asked.recipe, rows, channels, self.own_data, features)
        if loader_size := torch_data.batch_size(data):
            usual["batch_size"] = loader_size
        self.config = settings = Config(**usual | self.given)
        self.chosen: Json = {}  # the settings that `tune` has found
        shape = len(encoder.classes), features
        self.device = self._choose_device(device, models * math.prod(shape))
        if asked.compile and self.device.type not in GRAPH_DEVICES:
            notify(f"--compile replays CUDA graphs, so on {self.device} the steps run eagerly")
        self._place_data()

        generator = torch.Generator().manual_seed(settings.seed)
        W = torch.randn(shape, dtype=torch.float64, generator=generator) * settings.init_std
        self.start = W.to(self.dtype), torch.zeros(len(W), dtype=self.dtype)  # on the CPU
        self.W, self.b = (param.to(self.device) for param in self.start)

        # These rows set the default rate and the limit on the loss.
        count = min(256, len(self.train))  # spread evenly, since a file may be sorted by class
        X, y = self.train[torch.arange(count) * len(self.train) // count]
        self.gauge_rows = X.flatten(1).cpu()
        first_loss, _ = LEARNERS[track](*self.start, settings).evaluate(
            [(self.gauge_rows, y.cpu())]
        )
        self.loss_limit = 100 * max(1, float(first_loss))  # past this, a run has diverged
        if "lr" not in usual | self.given:
            lr = config.learning_rate(settings, channels, self.curvature)
            self.config = replace(settings, lr=lr)

    def _choose_device(self, name: str, weights: int) -> torch.device:
        """`auto` leaves small work to the CPU, unless --compile has asked for CUDA's graphs."""
        settings, rows = self.config, len(self.data.train)
        if name == "auto" and torch.cuda.is_available() and not settings.compile:
            job, step = settings.epochs * rows * weights, min(rows, settings.batch_size) * weights
            if job < devices.LARGE_JOB or step < devices.LARGE_STEP:
                notify("Using the CPU, which is faster on work this small (or give --device cuda)")
                name = "cpu"
        return devices.choose(name, self.dtype)

    def _place_data(self) -> None:
        """Hold out any validation rows, fit the scaling, and move every split to the device."""
        data, settings, held = self.data, self.config, {"test": self.data.test}
        if settings.validation:
            data.train, held["val"] = data.train.hold_out(settings.validation, settings.seed)
        if images := data.encoder.images:
            scaling = Scaling.of_pixels(data.train, images, settings.pixel_scale, settings.center)
        else:
            scaling = Scaling.of_features(data.train)
        resident = partial(Resident, scaling=scaling, device=self.device, dtype=self.dtype)
        self.scaling, self.train = scaling, resident(data.train)
        self.held = {name: Loader(resident(split), 1024) for name, split in held.items()}

    def best_decay(self, lr: float | None) -> float | None:
        """By cross-validation, for the user's own features. It is stable at the rate `lr`."""
        if not self.own_data or self.data.encoder.pixels:
            return None
        largest = config.LARGEST_SHRINK / lr if lr else math.inf
        return cross_validation.choose_weight_decay(
            self.train, len(self.b), self.config, self.curvature, largest
        )

    def tune(self) -> None:
        """Choose the weight decay unless it was given, and then a rate and a length to suit it."""
        if "weight_decay" in self.given:
            return
        decay = self.best_decay(self.given.get("lr"))
        if decay is None:
            return
        self.chosen["weight_decay"] = decay
        settings = replace(self.config, weight_decay=decay)
        if "lr" not in self.given:
            row_length = float(self.gauge_rows.square().sum(1).mean()) + 1
            self.chosen["lr"] = config.rate_for_chosen_decay(settings, self.curvature, row_length)
        # Other losses, and a given rate, take smaller steps and so need the usual number.
        if (
            not self.given.keys() & {"lr", "epochs", "momentum"}
            and settings.loss == "cross-entropy"
        ):
            steps = config.STEPS_WITH_CHOSEN_DECAY
            epochs = config.epochs_for(steps, len(self.train), settings.batch_size)
            settings = replace(settings, epochs=epochs)
        self.config = replace(settings, **self.chosen)

    @cached_property
    def curvature(self) -> float:
        """The top eigenvalue of X^T X / N, plus 1 for the bias."""
        X, settings = self.gauge_rows.double(), self.config
        top = float(torch.linalg.eigvalsh(X @ X.T)[-1]) / len(X)
        if settings.loss in config.UNBOUNDED_SLOPE:
            top = max(top, self.extent[1] ** 2 / settings.batch_size / (1 - settings.momentum))
        return top + 1

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The largest feature and the longest row of the training data, once scaled."""
        blocks = (X.flatten(1) for X, _ in Loader(self.train, 1024))
        sizes = [torch.stack([-X.amin(), X.amax(), X.norm(dim=1).max()]) for X in blocks]
        below, above, row = torch.stack(sizes).amax(0).tolist()
        feature = max(below, above)
        return feature, row

    @cached_property
    def hashes(self) -> np.ndarray:
        """Of each training row."""
        return self.data.train.hashes(self.data.encoder.pixels)

    def batches(self, size: int | None = None) -> Loader:
        """A fresh loader. Each one deals the same batches, epoch after epoch."""
        generator = torch.Generator().manual_seed(self.config.seed ^ 0x5EED)
        return Loader(self.train, size or self.config.batch_size, generator, self.config.balance)

    def accelerate(self, learner: Optimising) -> Learner:
        graphs = self.config.compile and self.device.type in GRAPH_DEVICES
        return Replayed(learner) if graphs else learner

    def lacks_kernel(self) -> InputError:
        lacks = f"--device {self.device} lacks a kernel for the {self.config.loss} loss"
        return InputError(f"{lacks} of the concise track; use --device cpu")
