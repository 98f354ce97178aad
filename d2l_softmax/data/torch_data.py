"""Read a torch Dataset or DataLoader, once and in the data set's own order."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils import data

from ..base.errors import InputError, notify
from . import arrays, sources
from .images import Pictures
from .rows import Rows, check_size

READ_AT_ONCE = 512  # examples


def is_torch_data(source: object) -> bool:
    return isinstance(source, data.Dataset | data.DataLoader)


def name(source: Any) -> str:
    """As in "FashionMNIST"."""
    return type(_innermost(source)).__name__


def batch_size(source: object) -> int | None:
    """A DataLoader's, also where it is the first of a training and a test loader."""
    if isinstance(source, tuple | list) and source:
        source = source[0]
    return source.batch_size if isinstance(source, data.DataLoader) else None


def read(source: Any) -> Pictures | Rows:
    label = name(source)
    inputs: list[Any] = []
    labels: list[np.ndarray] = []
    size = 0
    for X, y in _batches(source, label):
        if isinstance(X, list):  # of PIL images
            inputs += X
        else:
            inputs.append(arrays.to_array(X))
            check_size(label, size := size + inputs[-1].nbytes)
        labels.append(arrays.to_array(y))
    if not inputs:
        raise InputError(f"{label}: has no rows")
    rows: Pictures | Rows
    if isinstance(inputs[0], Image.Image):
        rows = Pictures(label, inputs, arrays.labels(label, np.concatenate(labels), len(inputs)))
    elif len({batch.shape[1:] for batch in inputs}) > 1:
        raise InputError(f"{label}: its examples differ in shape; add a Resize to its transform")
    else:
        rows = arrays.from_memory(np.concatenate(inputs), np.concatenate(labels), label)
    if not isinstance(_innermost(source), data.TensorDataset):
        notify(f"{label} was read once, so any random transform is drawn once, not in each epoch")
    return replace(rows, classes=_class_names(_innermost(source), rows.labels))


def _batches(source: Any, label: str) -> Iterator[tuple[Any, Any]]:
    """Random transforms draw from a fixed seed, and leave the caller's generators as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            random.seed(0)
            np.random.seed(0)
            for batch in _in_order(source, label):
                yield _pair(batch, label)
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _in_order(source: Any, label: str) -> data.DataLoader[Any]:
    """Each row once. Shuffling or drop_last would make the rows differ from call to call."""

    def collate(examples: list[Any]) -> object:
        X, y = zip(*(_pair(example, label) for example in examples))
        if isinstance(X[0], Image.Image):
            return list(X), data.default_collate(list(y))
        if len({np.shape(x) for x in X}) > 1:
            raise InputError(
                f"{label}: its examples differ in shape; add a Resize to its transform"
            )
        return np.stack([arrays.to_array(x) for x in X]), data.default_collate(list(y))

    if not isinstance(source, data.DataLoader):
        return data.DataLoader(source, READ_AT_ONCE, collate_fn=collate)
    if source.batch_sampler is None or isinstance(source.dataset, data.IterableDataset):
        return source  # the data set makes its own batches, or its own order
    sampler = getattr(source.batch_sampler, "sampler", None)
    if isinstance(sampler, data.WeightedRandomSampler):
        notify("The sampler's weights are not used; balance=True draws each class equally often")
        rows = sampler.weights.nonzero()[:, 0].tolist()
    elif isinstance(sampler, data.RandomSampler):
        rows = list(range(len(sampler.data_source)))
    elif sampler is not None:
        rows = sorted({int(i) for i in sampler})
    else:
        rows = sorted({int(i) for batch in source.batch_sampler for i in batch})
    own_collate = collate if source.collate_fn is data.default_collate else source.collate_fn
    return data.DataLoader(source.dataset, READ_AT_ONCE, sampler=rows, collate_fn=own_collate)


def _pair(example: object, label: str) -> tuple[Any, Any]:
    if not isinstance(example, tuple | list) or len(example) != 2:
        raise InputError(f"{label}: each example must be a pair (features, label)")
    return example[0], example[1]


def _innermost(source: Any) -> Any:
    while isinstance(source, data.DataLoader | data.Subset):
        source = source.dataset
    return source


def _class_names(dataset: Any, y: np.ndarray | None) -> list[str] | None:
    """What the labels 0, 1, ... stand for. The sets that have names here get the same words."""
    classes = getattr(dataset, "classes", None)
    if not isinstance(classes, list | tuple) or getattr(dataset, "target_transform", None):
        return None
    if y is None or y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= len(classes):
        return None
    for known in sources.IDX_SETS.values():
        if type(dataset).__name__ == known.folder and len(classes) == len(known.classes):
            return known.classes
    return list(map(str, classes))
