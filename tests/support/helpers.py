"""What tests in several folders use."""

from pathlib import Path

import torch

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
USUAL_THREADS = torch.get_num_threads()  # before conftest.py lowers them


def scores(run):
    return [value for row in run.history for name, value in row.items() if name != "seconds"]


def edit(source, *changes):
    """The source with each old text, which must be there, replaced by the new one after it."""
    for old, new in zip(changes[::2], changes[1::2]):
        assert old in source, old
        source = source.replace(old, new)
    return source
