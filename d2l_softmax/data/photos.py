"""Bring a picture to the form of the training images."""

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from ..base.report import Json
from .pixels import ImageEncoder

FAINTEST = 24  # with less contrast than this, a page is blank


def learn_framing(X: np.ndarray, resized: bool = False) -> Json | None:
    """For light objects on black: their long side, and whether they are centred by mass.

    The long side is None unless the images, as their files had them, were trimmed to one size.
    """
    images = X[:: max(1, len(X) // 500), 0]
    if X.shape[1] != 1 or np.median(images[:, [0, -1]][:, :, [0, -1]]) > 0:
        return None
    images = images[images.any((1, 2))]
    if not len(images):
        return None
    boxes = np.array([_box(image > 0) for image in images])
    low, extent, high = np.percentile((boxes[:, 2:] - boxes[:, :2]).max(1), [25, 50, 75])
    by_mass = bool(np.std([_centre_of_mass(image) for image in images], 0).max() < 0.5)
    centred = by_mass or (boxes[:, 2:] + boxes[:, :2]).std(0).max() < 2
    trimmed = high - low <= 1 and centred and not resized
    return {"extent": int(extent) if trimmed else None, "by_mass": by_mass}


def opaque(image: Image.Image, form: ImageEncoder) -> Image.Image:
    """A cut-out goes on white, unless it is pale. To be trimmed, it goes on the farther shade."""
    if not image.has_transparency_data:
        return image
    image, trimmed = image.convert("RGBA"), form.framing and form.framing["extent"]
    shade, alpha = np.asarray(image.convert("LA"), float).transpose(2, 0, 1)
    weight = alpha**4 if trimmed else alpha  # a soft edge takes its shade from the empty canvas
    pale = (shade * weight).sum() > (127 if trimmed else 200) * weight.sum()
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if pale else "white"), image)


def fit(image: Image.Image, form: ImageEncoder) -> Image.Image:
    """The image at the form's size and framed as its images are."""
    channels, height, width = form.shape
    if image.mode != (mode := "L" if channels == 1 else "RGB"):
        image = image.convert(mode)
    on_black = not form.framing or _on_black(np.asarray(image))
    if not (form.framing and form.framing["extent"]):
        image = image if on_black else ImageOps.invert(image)
        return image.resize((width, height), Image.Resampling.LANCZOS)
    if on_black and image.size == (width, height):
        return image
    image.thumbnail((16 * width, 16 * height))
    ink = _ink(np.asarray(image, float))
    solid = Image.fromarray(ink)
    if min(image.size) > 4 * width:
        solid = solid.filter(ImageFilter.MedianFilter(3))  # a speck of dust must not set the frame
    canvas = Image.new("L", (width, height))
    peak = int(np.asarray(solid).max())
    if peak >= FAINTEST:
        mask = np.asarray(solid) > max(8, peak / 6)  # nor must the tail of a blurred edge
        item = Image.fromarray(ink).crop(_box(mask))
        factor = min(
            form.framing["extent"] / max(item.size), width / item.width, height / item.height
        )
        size = max(1, round(item.width * factor)), max(1, round(item.height * factor))
        item = item.resize(size, Image.Resampling.LANCZOS)
        pixels = np.asarray(item, float)
        pixels = pixels * 255 / max(pixels.max(), 1)
        x, y = _centre_of_mass(pixels) if form.framing["by_mass"] else (size[0] / 2, size[1] / 2)
        left, top = int(width / 2 - x + 0.5), int(height / 2 - y + 0.5)
        corner = min(max(left, 0), width - size[0]), min(max(top, 0), height - size[1])
        canvas.paste(Image.fromarray(pixels.round().astype(np.uint8)), corner)
    return canvas


def _on_black(grey: np.ndarray) -> bool:
    edge = _edge(grey)
    black, white = int((edge < 16).sum()), int((edge > 250).sum())
    return black >= max(1, white)


def _ink(grey: np.ndarray) -> np.ndarray:
    """Each pixel's contrast with the page, whose shade and unevenness the edge shows."""
    edge = _edge(grey)
    page = np.median(edge)
    light_page = (grey - page).mean() < 0
    contrast, spread = (page - grey, page - edge) if light_page else (grey - page, edge - page)
    noise = 3 * np.median(np.abs(spread))
    return np.where(contrast > noise, contrast, 0).round().astype(np.uint8)


def _edge(grey: np.ndarray) -> np.ndarray:
    return np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])


def _box(mask: np.ndarray) -> tuple[int, int, int, int]:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def _centre_of_mass(grey: np.ndarray) -> tuple[float, ...]:
    sums = grey.sum(0, float), grey.sum(1, float)
    return tuple(float(mass @ np.arange(len(mass)) / max(mass.sum(), 1)) for mass in sums)
