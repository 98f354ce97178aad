"""A trained model (`model`), the files that it is saved in (`storage`), and its `report`."""

import os

from . import storage
from .report import Run
from .storage import locate


def load(run: str | os.PathLike[str] | Run) -> Run:
    """Open a run's folder. A comparison's folder gives its scratch run."""
    if isinstance(run, Run):
        return run
    folder = storage.model_folder(locate(run))
    with storage.reading(folder):
        loaded = Run(**storage.read(folder))
        loaded.blocks()  # fails here, not later, on a history or configuration with parts missing
    loaded.folder = folder
    return loaded
