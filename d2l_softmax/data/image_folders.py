"""Find the splits and the classes in a folder of images."""

import os
import re
from pathlib import Path

import numpy as np

from ..base.errors import InputError, listed, notify
from . import images, labels
from .images import files_in, visible
from .rows import Rows, Schema
from .tables import columns

SPLITS = {
    "train": "train|training",
    "test": "test|testing",
    "val": "val|valid|validation|dev|eval|holdout",
    "other": "pred|predict|prediction|unlabell?ed|inference",
}
Labelled = dict[str, str]  # an image's file -> its class


def read(folder: Path, like: Schema | None) -> list[Rows]:
    """The training and test splits. Given a schema, all but the last are left empty."""
    parts = _parts(folder)
    if like:
        return [Rows(str(folder), np.empty(0), np.empty(0))] * len(parts[1:]) + [
            _load(folder, parts[-1], like)
        ]
    train = _load(folder, parts[0], None)
    plain = Schema(train.X.shape[1:], pixels=True, classes=[])
    return [train, *(_load(folder, part, plain) for part in parts[1:])]


def training_rows(folder: Path, like: Schema) -> Rows:
    return _load(folder, _parts(folder)[0], like)


def _load(folder: Path, part: Labelled, like: Schema | None) -> Rows:
    rows = images.read_files(str(folder), list(part), like)
    rows.labels = np.array(list(part.values()))
    return rows


def _parts(root: Path) -> list[Labelled]:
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
        return [_labelled(folder, root) or _unlabelled(folder)]

    order = [first[role] for role in ("train", "test", "val") if role in first]
    parts = {order[0]: _labelled(order[0], root) or _unlabelled(order[0])}
    known = list(set(parts[order[0]].values()))
    for path in order[1:]:  # test/unknown/ holds no class
        part = _labelled(path, root)
        if len(parts) == 1 and part and max(labels.find(list(set(part.values())), known)) >= 0:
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


def _labelled(folder: Path, root: Path) -> Labelled:
    """By subfolder, or else by a table of file names beside the images or above them."""
    classes = _subfolders(_unwrapped(folder))
    by_folder = {file: path.name for path in classes for file in files_in(path)}
    if len(classes) > 1:
        return by_folder
    files, role = files_in(folder), _role(folder.name) if folder != root else None
    places = [folder, *(parent for parent in folder.parents if parent.is_relative_to(root))]
    for table in (path for place in places for path in sorted(place.glob("*.[cC][sS][vV]"))):
        own = _role(table.stem) or (role if table.parent == folder else None)
        if "submission" not in table.name.lower() and (
            found := _from_table(
                table, files, own == role or (not own and role in (None, "train")), bool(own)
            )
        ):
            return found
    return by_folder


def _from_table(path: Path, files: list[str], meant: bool, named: bool) -> Labelled:
    """A table that is not `meant` for these images must give their paths, as splits share names."""
    from .tables import files as tables

    if named and not meant:
        return {}
    sheet = tables.read(path)
    known = {Path(file).relative_to(path.parent).as_posix(): file for file in files}
    if meant:
        known |= {name: file for file in files for name in (Path(file).stem, Path(file).name)}
    width = sheet.cells.shape[1]
    entries = [
        [name.replace("\\", "/").removeprefix("./") for name in sheet.spelt(j)]
        for j in range(min(width, 9))
    ]
    at = max(range(len(entries)), key=lambda j: len(known.keys() & entries[j]))
    if width < 2 or 2 * len(known.keys() & entries[at]) < len(files):
        return {}
    rest = [j for j in range(width) if j != at]
    label = rest[0] if len(rest) == 1 else columns.choose_label(sheet, rest)
    found = {
        known[name]: y for name, y in zip(entries[at], sheet.spelt(label)) if name in known and y
    }
    notify(f"{path}: labels {len(found):,} of {len(files):,} images")
    return {file: found[file] for file in files if file in found}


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
