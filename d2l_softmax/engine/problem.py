"""What every run of one configuration shares: data, starting weights and batch order."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..base import config
from ..base.config import Config
from ..base.errors import InputError, notify
from ..base.report import Json
from ..data import dataset, readers, torch_data
from ..data.loaders import Loader, Resident, Scaling
from ..tracks import concise, scratch
from . import devices, speed
from .graphs import Replayed
from .learners import LEARNERS, Learner, Optimising

SOURCE_OPTIONS = "test_data", "label", "drop", "keep"
GRAPH_DEVICES = {"cuda"}


class Problem:
    def __init__(self, data: object = None, track: str = "scratch", /, **options: object) -> None:
        """`track` measures the starting loss, so that training one track needs only that one."""
        device = str(options.pop("device", "auto"))
        source: Json = {name: options.pop(name) for name in SOURCE_OPTIONS if name in options}
        given = config.validate(options, scratch.LOSSES | concise.LOSSES)
        chosen = Config(**given)
        self.dtype: torch.dtype = getattr(torch, chosen.dtype)
        self.device = devices.choose(device, self.dtype)
        if chosen.compile and self.device.type not in GRAPH_DEVICES:
            notify(f"--compile replays CUDA graphs, so on {self.device} the steps run eagerly")
        speed.keep_heap()

        self.data = dataset.load(data, seed=chosen.seed, validation=chosen.validation, **source)
        schema = self.data.schema
        channels = schema.shape[0] if schema.pixels else None
        self.own_data = not readers.is_name(self.data.origin["data"])
        usual = config.defaults(
            chosen.recipe, len(self.data.train), channels, self.own_data, self.data.train.X[0].size
        )
        if loader_size := torch_data.batch_size(data):
            usual["batch_size"] = loader_size
        self.config = settings = Config(**usual | given)

        held = {"test": self.data.test}
        if settings.validation:
            self.data.train, held["val"] = self.data.train.hold_out(
                settings.validation, settings.seed
            )
        train = self.data.train
        self.scaling = Scaling.fit(train, schema, settings.pixel_scale, settings.center)
        resident = partial(Resident, scaling=self.scaling, device=self.device, dtype=self.dtype)
        self.train = resident(train)
        self.held = {name: Loader(resident(split), 1024) for name, split in held.items()}

        generator = torch.Generator().manual_seed(settings.seed)
        shape = len(schema.classes), train.X[0].size
        W = torch.randn(shape, dtype=torch.float64, generator=generator) * settings.init_std
        self.start = W.to(self.dtype), torch.zeros(len(W), dtype=self.dtype)  # on the CPU
        self.W, self.b = (param.to(self.device) for param in self.start)

        count = min(256, len(train))  # spread evenly, since a file may be sorted by class
        X, y = self.train[torch.arange(count) * len(train) // count]
        first_loss, _ = LEARNERS[track](*self.start, settings).evaluate([(X.cpu(), y.cpu())])
        self.loss_limit = 100 * max(1, float(first_loss))  # past this, a run has diverged
        if "lr" not in usual | given:
            lr = config.learning_rate(settings, channels, self.curvature(X))
            self.config = replace(settings, lr=lr)

    def curvature(self, X: Tensor) -> float:
        """The top eigenvalue of X^T X / N for some rows X, plus 1 for the bias."""
        X, settings = X.flatten(1).cpu().double(), self.config
        top = float(torch.linalg.eigvalsh(X @ X.T)[-1]) / len(X)
        if settings.loss == "squared":  # its slope has no bound, so one long row can upset it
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
    def seen(self) -> np.ndarray:
        """The training rows' hashes."""
        return np.unique(self.data.train.hashes(self.data.schema.pixels))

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
