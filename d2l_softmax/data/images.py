"""Read image files, and folders with one subfolder a class."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..base.errors import InputError, notify
from . import photos
from .rows import Rows, Schema, check_size

FORMATS = ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
SUFFIX = re.compile(r"\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|p[bgp]m|hei[cf]|avif)$", re.IGNORECASE)
MAX_SIDE = 128


def files_in(folder: Path) -> list[str]:
    """Image files at any depth, in natural order (2.png before 10.png)."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(_visible, folders)
        found += [
            os.path.join(parent, name) for name in names if _visible(name) and SUFFIX.search(name)
        ]
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda match: match[0].zfill(20), path))


def read_folder(folder: Path, like: Schema | None) -> list[Rows]:
    """The training and test splits. Given a schema, only the split that is to be scored."""
    inside = _subfolders(folder)
    if len(inside) == 1 and _subfolders(inside[0]):  # an archive's wrapper, or train/ alone
        return read_folder(inside[0], like)

    def split(word: str) -> list[Path]:
        name = re.compile(rf"(^|[\W_])({word})($|[\W_]|set|data)", re.IGNORECASE)
        return [path for path in inside if name.search(path.name) and _subfolders(path)][:1]

    parts = split("train|training") + (split("test|testing") or split("val|valid|validation"))
    if unused := [path.name for path in inside if parts and path not in parts]:
        notify(f"{folder}: reading {' and '.join(p.name for p in parts)}, not {', '.join(unused)}")
    parts = parts or [folder]
    if like:
        return [_read_classes(parts[-1], like)]
    train = _read_classes(parts[0], None)
    plain = Schema(train.X.shape[1:], pixels=True, classes=[])
    return [train, *(_read_classes(part, plain) for part in parts[1:])]


def read_files(source: str, files: list[Any], like: Schema | None) -> Rows:
    """Paths or PIL images, brought to the schema's form or else to their commonest size."""
    if like and not like.pixels:
        raise InputError(f"{source}: holds pictures, but the model learnt from a table of features")
    if not files:
        raise InputError(f"{source}: found no images, IDX files or CIFAR-10 batches")
    form = like or Schema((3, *_common_size(source, files)), pixels=True, classes=[])
    check_size(source, len(files) * int(np.prod(form.shape)))
    X = np.empty((len(files), *form.shape), np.uint8)
    resized = False
    for i, file in enumerate(files):
        image = _open(file, form.shape[1:])
        resized |= image.size[::-1] != form.shape[1:]
        X[i] = np.atleast_3d(np.asarray(photos.fit(image, form))).transpose(2, 0, 1)
    if not like and all((image == image[0]).all() for image in X):
        X = X[:, :1].copy()
    names = [file if isinstance(file, str) else source for file in files]
    return Rows(source, X, None, files=names, resized=resized)


def _read_classes(folder: Path, like: Schema | None) -> Rows:
    classes = {path.name: files_in(path) for path in _subfolders(folder)}
    files = [file for names in classes.values() for file in names]
    if not files and files_in(folder):
        raise InputError(f"{folder}: the images need one subfolder a class")
    rows = read_files(str(folder), files, like)
    rows.labels = np.repeat(list(classes), [len(names) for names in classes.values()])
    return rows


def _common_size(source: str, files: list[str]) -> tuple[int, int]:
    sizes = Counter(_open(file).size for file in files[:: max(1, len(files) // 32)])
    width, height = sizes.most_common(1)[0][0]
    factor = min(1, MAX_SIDE / max(width, height))
    width, height = max(1, round(width * factor)), max(1, round(height * factor))
    if len(sizes) > 1 or factor < 1:
        notify(f"{source}: resizing the images to {width} x {height}")
    return height, width


def _open(file: str | Image.Image, needed: tuple[int, ...] = ()) -> Image.Image:
    """The image upright, opaque, and with 8 bits a channel."""
    try:
        with Image.open(file, formats=FORMATS) if isinstance(file, str) else file.copy() as image:
            if needed and min(image.size) > 32 * max(needed):
                image.draft(None, (16 * max(needed), 16 * max(needed)))  # a faster JPEG decode
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
    except Exception as error:  # each of Pillow's decoders has its own kinds
        message = f"{file}: cut off, too large, or not {', '.join(FORMATS)} ({error})"
        raise InputError(message) from error
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) / 257).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        shade, alpha = np.asarray(image.convert("LA"), float).transpose(2, 0, 1)
        pale = (shade * alpha).sum() > 200 * alpha.sum()  # it would vanish on white
        image = Image.alpha_composite(
            Image.new("RGBA", image.size, "black" if pale else "white"), image
        )
    return image


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if entry.is_dir() and _visible(entry.name))


def _visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "__pycache__"))
