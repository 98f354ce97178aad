"""Find image files, and decode them."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..base.errors import InputError, listed, notify
from ..base.report import Json
from . import photos
from .pixels import OVERSHOOT, ImageEncoder
from .rows import Rows, check_size

FORMATS = ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
SUFFIX = re.compile(r"\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|p[bgp]m|hei[cf]|avif)$", re.IGNORECASE)
TO_CONVERT = re.compile(r"\.(hei[cf]|avif)$", re.IGNORECASE)
DIGITS = re.compile(r"\d+")
MAX_SIDE = 128
LOT = 1000  # files decoded in one go
MANY_LOTS = 8  # starting processes pays for more than these
# More unreadable files than both of these are no accident, and skipping them would bias the set.
MOST_SKIPPED, MOST_SKIPPED_SHARE = 3, 0.1
Picture = str | Image.Image


class Unreadable(Exception):
    """An image file cannot be decoded."""


@dataclass(frozen=True)
class Pictures:
    """Paths or PIL images, which are decoded once their size is known."""

    source: str
    files: Sequence[Picture]
    labels: np.ndarray | None = None
    classes: list[str] | None = None  # what the labels 0, 1, ... stand for, where the source says

    def decode_for_training(self) -> tuple[Rows, ImageEncoder]:
        """At their commonest size, and in grey if none has colour."""
        sizes: Counter[tuple[int, int]] = Counter()
        deep = []
        for image in self._some(32):
            sizes[image.size] += 1
            if _is_deep(image):
                deep.append(image)
        if not sizes:
            self.decode(ImageEncoder((1, 1, 1)))  # which says what is wrong with them
        width, height = sizes.most_common(1)[0][0]
        factor = min(1, MAX_SIDE / max(width, height))
        width, height = max(1, round(width * factor)), max(1, round(height * factor))
        if len(sizes) > 1 or factor < 1:
            notify(f"{self.source}: resizing the images to {width} x {height}")
        levels = _levels(filter(_is_deep, self._some(500))) if deep else None
        form = ImageEncoder((3, height, width), levels=levels)
        rows = self.decode(form)
        lots = (rows.X[i : i + LOT] for i in range(0, len(rows.X), LOT))
        if all((lot == lot[:, :1]).all() for lot in lots):
            return replace(rows, X=rows.X[:, :1].copy()), replace(form, shape=(1, height, width))
        return rows, form

    def _some(self, count: int) -> Iterator[Image.Image]:
        """Readable ones from throughout the list."""
        for file in self.files[:: max(1, len(self.files) // count)]:
            try:
                yield _open(file)
            except Unreadable:
                continue

    def decode(self, form: ImageEncoder) -> Rows:
        if not self.files:
            raise InputError(f"{self.source}: found no images, IDX files or CIFAR-10 batches")
        check_size(self.source, len(self.files) * int(np.prod(form.shape)))
        lots = [self.files[i : i + LOT] for i in range(0, len(self.files), LOT)]
        decoded = (_decode(lot, form) for lot in lots)
        if len(lots) > MANY_LOTS:  # decoding holds the interpreter's lock, so threads cannot help
            from joblib import Parallel, cpu_count, delayed

            whole = [[os.path.abspath(f) if isinstance(f, str) else f for f in lot] for lot in lots]
            pool = Parallel(min(8, cpu_count()), return_as="generator")
            decoded = pool(delayed(_decode)(lot, form) for lot in whole)
        X, resized = np.empty((len(self.files), *form.shape), np.uint8), False
        faults: dict[int, str] = {}
        for number, (lot, other_size, causes) in enumerate(decoded):
            start = number * LOT
            X[start : start + LOT], resized = lot, resized or other_size
            faults |= {start + i: cause for i, cause in causes.items()}

        names = [self._name(i) for i in range(len(X))]
        rows = Rows(self.source, X, self.labels, self.classes, names, resized)
        return self._without(rows, faults) if faults else rows

    def _name(self, i: int) -> str:
        file = self.files[i]
        if isinstance(file, str):
            return file
        return self.source if len(self.files) == 1 else f"{self.source} row {i + 1}"

    def _without(self, rows: Rows, faults: dict[int, str]) -> Rows:
        names, count = [self._name(i) for i in faults], len(self.files)
        if len(faults) == count or len(faults) > max(MOST_SKIPPED, MOST_SKIPPED_SHARE * count):
            cause = Counter(faults.values()).most_common(1)[0][0]
            if count == 1:
                raise InputError(f"{names[0]}: {cause}")
            raise InputError(
                f"{self.source}: {len(faults):,} of {count:,} images cannot be read "
                f"({listed(names, 3)}): {cause}"
            )
        kept = [i for i in range(count) if i not in faults]
        return replace(
            rows,
            X=rows.X[kept],
            labels=None if rows.labels is None else rows.labels[kept],
            files=[self._name(i) for i in kept],
            notes={"unreadable": dict(zip(names, faults.values()))},
        )


def walk(folder: Path) -> Iterator[str]:
    """Image files at any depth. Links are followed, to each folder once."""
    seen = {str(parent) for parent in folder.resolve().parents}
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(visible, folders))
        yield from (os.path.join(parent, n) for n in names if visible(n) and SUFFIX.search(n))


def files_in(folder: Path) -> list[str]:
    """In natural order: 2.png before 10.png."""
    return sorted(walk(folder), key=lambda path: DIGITS.sub(lambda match: match[0].zfill(20), path))


def visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "__pycache__"))


def _decode(
    files: Sequence[Picture], form: ImageEncoder
) -> tuple[np.ndarray, bool, dict[int, str]]:
    """The pixels, whether any picture had another size, and why any could not be read."""
    X, resized, causes = np.zeros((len(files), *form.shape), np.uint8), False, {}
    for i, file in enumerate(files):
        try:
            image = _open(file, form.shape[1:])
        except Unreadable as error:
            causes[i] = str(error)
            continue
        if _is_deep(image):
            image = _to_bytes(image, form.levels or {})
        resized |= image.size[::-1] != form.shape[1:]
        fitted = photos.fit(photos.opaque(image, form), form)
        X[i] = np.atleast_3d(np.asarray(fitted)).transpose(2, 0, 1)
    return X, resized, causes


def _open(file: Picture, needed: tuple[int, ...] = ()) -> Image.Image:
    """The image, turned upright."""
    try:
        with Image.open(file, formats=FORMATS) if isinstance(file, str) else file.copy() as image:
            if needed and min(image.size) > 32 * max(needed):
                image.draft(None, (16 * max(needed), 16 * max(needed)))  # a faster JPEG decode
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
    except Image.DecompressionBombError as error:
        raise Unreadable("too large") from error
    except Exception as error:  # each of Pillow's decoders has its own kinds
        if isinstance(file, str) and TO_CONVERT.search(file):
            raise Unreadable(
                "HEIC and AVIF are not read; export them as JPEG from your photo program"
            ) from error
        raise Unreadable(f"cut off, or not {', '.join(FORMATS)}") from error
    return image


def _is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits a pixel: as integers (mode I) or as floats (mode F)."""
    return image.mode[0] in "IF"


def _levels(images: Iterator[Image.Image]) -> Json:
    """Black and white for each of those modes. One pair for a set keeps its pictures comparable."""
    ranges: dict[str, tuple[float, float]] = {}
    for image in images:
        values = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
        low, high = ranges.get(image.mode[0], (0.0, 0.0))
        ranges[image.mode[0]] = min(low, float(values.min())), max(high, float(values.max()))
    return {mode: [low, _white(mode, high)] for mode, (low, high) in ranges.items()}


def _white(mode: str, highest: float) -> float:
    if mode == "I":  # 4,095 for a 12-bit camera
        return 2 ** max(8, int(highest).bit_length()) - 1
    for usual in 1, 255:
        if abs(highest / usual - 1) <= OVERSHOOT:
            return max(usual, highest)
    return highest or 1


def _to_bytes(image: Image.Image, levels: Json) -> Image.Image:
    """By the training set's levels, or by the picture's own if the set had none of its mode."""
    black, white = (_levels(iter([image])) | levels)[image.mode[0]]
    shades = (np.nan_to_num(np.asarray(image, float)) - black) * 255 / (white - black)
    return Image.fromarray(shades.clip(0, 255).round().astype(np.uint8))
