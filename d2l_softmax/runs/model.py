"""A trained model as data: its weights and history, and how its input is prepared."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from ..base import config
from ..base.report import Json
from ..data.encoder import Encoder
from ..data.loaders import Loader, Resident
from ..data.scaling import Scaling
from ..data.splits import Split
from ..engine import devices, speed, threads
from ..engine.traces import Trace
from ..tracks import TRACKS, concise, scratch

SCORED_ROWS = 1024  # in one batch


@dataclass(repr=False, eq=False, kw_only=True)
class TrainedModel(Trace):
    data: str
    track: str
    device: str
    origin: Json  # how to read the test rows again
    encoder: Encoder
    scaling: Scaling
    summary: Json = field(default_factory=dict)  # what a user should know of their own data
    seen: np.ndarray | None = None  # a hash of each of its training rows
    test: Split | None = None  # kept in memory only

    @property
    def classes(self) -> list[str]:
        return self.encoder.classes

    @property
    def schema(self) -> Encoder:
        """The encoder, by the name that it has in model.pt."""
        return self.encoder

    def model(
        self, track: str | None = None, device: devices.Device = "cpu"
    ) -> "scratch.Model | concise.Model":
        """The weights in either track's Model, which takes rows scaled by `self.scaling`."""
        track = config.require("track", track or self.track, config.one_of(TRACKS))
        device = devices.choose(device, self.weight.dtype)
        return TRACKS[track].Model(self.weight.to(device), self.bias.to(device))

    def linear(self) -> nn.Linear:
        """A plain layer with the scaling folded in.

        It takes raw features, or pixels in [0, 1] flattened from (channels, height, width): all
        the red values first, then the green and the blue, as `ToTensor()(image).flatten()` gives.
        """
        W, b = self.weight.double() / self.scaling.scale.flatten(), self.bias.double()
        if self.scaling.mean is not None:
            b = b - W @ self.scaling.mean.flatten()
        if self.encoder.pixels:
            W = 255 * W
        layer = nn.Linear(W.shape[1], len(W), device="meta")
        layer.load_state_dict({"weight": W, "bias": b}, assign=True)
        return layer.to(self.weight.dtype)

    def weights_to_read(self, names: list[str]) -> tuple[np.ndarray, list[str]]:
        """A named row of weights for each class. Two classes need only their difference."""
        W = self.weight.numpy()
        if len(W) == 2:
            return W[1:] - W[:1], [f"{names[1]} vs {names[0]}"]
        return W, names

    def logits(self, X: np.ndarray, device: devices.Device = "auto") -> Tensor:
        """(N, C) on the CPU, for an array that the encoder has transformed."""
        return torch.cat([logits.cpu() for logits in self.batched_logits(X, device)])

    def batched_logits(self, X: np.ndarray, device: devices.Device) -> Iterator[Tensor]:
        speed.keep_heap()
        if device == "auto" and len(X) * self.weight.numel() < devices.LARGE_JOB:
            device = "cpu"
        device, dtype = devices.choose(device, self.weight.dtype), self.weight.dtype
        model = scratch.Model(self.weight.to(device), self.bias.to(device))
        unlabelled = Split(X, np.zeros(len(X), np.int64), one_hot=self.encoder.one_hot)
        rows = Resident(unlabelled, self.scaling, device, dtype)
        threads.suit(min(len(X), SCORED_ROWS), [self.weight])
        return (model(batch) for batch, _ in Loader(rows, SCORED_ROWS))

    def probabilities(self, logits: Tensor) -> np.ndarray | None:
        """Only cross-entropy's logits stand for probabilities."""
        if self.config["loss"] != "cross-entropy":
            return None
        return scratch.softmax(logits.double()).numpy()
