"""Read image files."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..base.errors import InputError, notify
from . import photos
from .rows import Rows, Schema, check_size

FORMATS = ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
SUFFIX = re.compile(r"\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|p[bgp]m|hei[cf]|avif)$", re.IGNORECASE)
DIGITS = re.compile(r"\d+")
MAX_SIDE = 128
LOT = 1000  # files decoded in one go


def walk(folder: Path) -> Iterator[str]:
    """Image files at any depth. Links are followed, to each folder once."""
    seen = {str(parent) for parent in folder.resolve().parents}
    for parent, folders, names in os.walk(folder, followlinks=True):
        fresh = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        folders[:] = sorted(filter(visible, folders)) * fresh
        yield from (
            os.path.join(parent, n) for n in names * fresh if visible(n) and SUFFIX.search(n)
        )


def files_in(folder: Path) -> list[str]:
    """In natural order: 2.png before 10.png."""
    return sorted(walk(folder), key=lambda path: DIGITS.sub(lambda match: match[0].zfill(20), path))


def read_files(source: str, files: Sequence[str | Image.Image], like: Schema | None) -> Rows:
    """Paths or PIL images, brought to the schema's form or else to their commonest size."""
    if like and not like.pixels:
        raise InputError(f"{source}: holds pictures, but the model learnt from a table of features")
    if not files:
        raise InputError(f"{source}: found no images, IDX files or CIFAR-10 batches")
    form = like or Schema((3, *_common_size(source, files)), pixels=True, classes=[])
    check_size(source, len(files) * int(np.prod(form.shape)))
    lots = [files[i : i + LOT] for i in range(0, len(files), LOT)]
    decoded = (_decode(lot, form) for lot in lots)
    if len(lots) > 8:  # decoding holds the interpreter's lock, so it takes processes to share it
        from joblib import Parallel, cpu_count, delayed

        whole = [[os.path.abspath(f) if isinstance(f, str) else f for f in lot] for lot in lots]
        pool = Parallel(min(8, cpu_count()), return_as="generator")
        decoded = pool(delayed(_decode)(lot, form) for lot in whole)
    X, resized, grey = np.empty((len(files), *form.shape), np.uint8), False, not like
    for i, (lot, other_size) in enumerate(decoded):
        X[i * LOT : (i + 1) * LOT], resized = lot, resized or other_size
        grey = grey and bool((lot == lot[:, :1]).all())
    names = [file if isinstance(file, str) else source for file in files]
    return Rows(source, X[:, :1].copy() if grey else X, None, files=names, resized=resized)


def _decode(files: Sequence[str | Image.Image], form: Schema) -> tuple[np.ndarray, bool]:
    X, resized = np.empty((len(files), *form.shape), np.uint8), False
    for i, file in enumerate(files):
        image = photos.opaque(_open(file, form.shape[1:]), form)
        resized |= image.size[::-1] != form.shape[1:]
        X[i] = np.atleast_3d(np.asarray(photos.fit(image, form))).transpose(2, 0, 1)
    return X, resized


def _common_size(source: str, files: Sequence[str | Image.Image]) -> tuple[int, int]:
    sizes = Counter(_open(file).size for file in files[:: max(1, len(files) // 32)])
    width, height = sizes.most_common(1)[0][0]
    factor = min(1, MAX_SIDE / max(width, height))
    width, height = max(1, round(width * factor)), max(1, round(height * factor))
    if len(sizes) > 1 or factor < 1:
        notify(f"{source}: resizing the images to {width} x {height}")
    return height, width


def _open(file: str | Image.Image, needed: tuple[int, ...] = ()) -> Image.Image:
    """The image upright, and with 8 bits a channel."""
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
    return image


def visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "__pycache__"))
