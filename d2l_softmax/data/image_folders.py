"""Find the splits and the classes in a folder of images."""

import os
import re
from pathlib import Path

import numpy as np

from ..base.errors import InputError, listed, notify
from . import images, label_tables, spellings
from .images import Pictures, files_in, visible
from .label_tables import Labelled
from .options import Options

SPLITS = {
    "train": "train|training",
    "test": "test|testing",
    "val": "val|valid|validation|dev|eval|holdout",
    "other": "pred|predict|prediction|unlabell?ed|inference",
}


def read(folder: Path, options: Options) -> list[Pictures]:
    """The training split, and the test split if there is one."""
    return [
        Pictures(str(folder), list(part), np.array(list(part.values())))
        for part in _parts(folder, options)
    ]


def _parts(root: Path, options: Options) -> list[Labelled]:
    folder = _unwrapped(root)
    inside = {path: _role(path.name) for path in _subfolders(folder)}
    first = {role: path for path, role in reversed(inside.items())}
    # "train" is a vehicle too. It is a split beside other splits, or beside unsorted images.
    others = [path for path, role in inside.items() if not role]
    nested = [path for path in others if _subfolders(path)]
    beside = first.keys() & {"test", "val"} and ("train" in first or not others)
    if not beside and not ("train" in first and _subfolders(first["train"]) and not nested):
        if len(inside) == 2 and "train" in first and nested and _subfolders(first["train"]):
            raise InputError(
                f"{folder}: {listed([p.name for p in inside])} could be classes or splits; "
                "name the folder that holds the classes"
            )
        return [_labelled(folder, root, options) or _unlabelled(folder)]

    order = [first[role] for role in ("train", "test", "val") if role in first]
    parts = {order[0]: _labelled(order[0], root, options) or _unlabelled(order[0])}
    known = list(set(parts[order[0]].values()))
    for path in order[1:]:  # test/unknown/ holds no class
        part = _labelled(path, root, options)
        if len(parts) == 1 and part and max(spellings.find(list(set(part.values())), known)) >= 0:
            parts[path] = part
    if unused := [path.name for path in inside if path not in parts]:
        notify(f"{folder}: reading {' and '.join(p.name for p in parts)}, not {listed(unused)}")
    return list(parts.values())


def _role(name: str) -> str | None:
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()
    ending = r"($|[\W_\d]|set|data|im(a?g))"
    found = (role for role in SPLITS if re.search(rf"(^|[\W_])({SPLITS[role]}){ending}", words))
    return next(found, None)


def _unwrapped(folder: Path) -> Path:
    """Past the folders that archives wrap around their content."""
    inside = _subfolders(folder)
    return _unwrapped(inside[0]) if len(inside) == 1 and _subfolders(inside[0]) else folder


def _labelled(folder: Path, root: Path, options: Options) -> Labelled:
    """By subfolder, or else by a table of file names beside the images or above them."""
    classes = _subfolders(_unwrapped(folder))
    by_folder = {file: path.name for path in classes for file in files_in(path)}
    if len(classes) > 1 and options.label is None:
        return by_folder
    files, role = files_in(folder), _role(folder.name) if folder != root else None
    places = [folder, *(parent for parent in folder.parents if parent.is_relative_to(root))]
    for table in (path for place in places for path in sorted(place.glob("*.[cC][sS][vV]"))):
        named_for = _role(table.stem) or (role if table.parent == folder else None)
        if "submission" in table.name.lower() or named_for not in (None, role):
            continue
        # Splits share file names, so a table that may be for another must give whole paths.
        by_name = named_for == role or role in (None, "train")
        if found := label_tables.read(table, files, by_name, options):
            return found
    return by_folder


def _unlabelled(folder: Path) -> Labelled:
    if files_in(folder):
        raise InputError(
            f"{folder}: the images need one subfolder a class, or a CSV of their labels"
        )
    raise InputError(f"{folder}: found no images, IDX files or CIFAR-10 batches")


def _subfolders(folder: Path) -> list[Path]:
    """Those that hold images."""
    with os.scandir(folder) as entries:
        found = sorted(Path(entry) for entry in entries if entry.is_dir() and visible(entry.name))
    inner = [path for path in found if not folder.resolve().is_relative_to(path.resolve())]
    return [path for path in inner if next(images.walk(path), None)]
