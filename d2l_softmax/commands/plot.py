"""`plot`: draw any figure, from saved runs or from nothing."""

import json
from pathlib import Path
from typing import Any

from . import config, folders, plots
from .comparison import Comparison
from .data import dataset
from .errors import InputError
from .evaluation import evaluate
from .grid import Sweep
from .runs import TRACKS, Run, load

OF_A_RUN = ["templates", "predictions", "mistakes", "confusion", "sweep"]
FIGURES = ["curves", *OF_A_RUN, "samples", "losses", "regularisation"]


def plot(
    *runs: str | Path | Run,
    figure: str = "curves",
    data: Any = None,
    label: str | int | None = None,
    out: folders.Out = None,
    save: bool = True,
) -> plots.style.Figure:
    """Draw and save a figure. `out` is a folder, or a .png, .jpg, .svg or .pdf file."""
    config.require("figure", figure, config.one_of(FIGURES))
    if (figure == "curves" and not runs) or (figure in OF_A_RUN and len(runs) != 1):
        wanted = "one or more runs" if figure == "curves" else "one run"
        raise InputError(
            f"--figure {figure} needs {wanted}; samples, losses and regularisation need none"
        )
    drawing = _draw(figure, list(runs), data, label)
    file = (
        Path(out).expanduser()
        if out and Path(out).suffix.lower() in (".png", ".jpg", ".jpeg", ".svg", ".pdf")
        else None
    )
    with folders.claim(out, "plot", save and not file) as folder:
        drawing.path = folder / f"{figure}.png" if folder else file if save else None
        if drawing.path:
            drawing.path.parent.mkdir(parents=True, exist_ok=True)
            folders.draw(drawing, drawing.path)
    return drawing


def _draw(
    figure: str, sources: list[Any], data: Any, label: str | int | None
) -> plots.style.Figure:
    if figure in ("losses", "regularisation"):
        return getattr(plots, figure)()
    runs = [load(source) for source in sources]
    if figure == "samples":
        origin = {"data": data, "label": label}
        if runs and data is None:
            origin = {name: runs[0].origin[name] for name in ("data", "label", "seed")}
        return plots.samples(dataset.load(**origin))
    if figure == "templates":
        return plots.templates(runs[0])
    if figure == "sweep":
        return Sweep(*_saved(sources[0], "sweep.json", "headline", "penalty", "results")).figure()
    if figure != "curves":
        return getattr(plots, figure)(evaluate(runs[0], data, label=label, save=False))
    folder = None if isinstance(sources[0], Run) else Path(sources[0]).expanduser()
    if len(runs) == 1 and folder and runs[0].folder == folder / "scratch":
        both = {track: load(folder / track) for track in TRACKS}
        saved = _saved(folder, "metrics.json", "differences", "first_failures")
        return Comparison(both, *saved).figure()
    return plots.curves(runs)


def _saved(source: Any, file: str, *names: str) -> list[Any]:
    path = Path(source.folder or "" if isinstance(source, Run) else source).expanduser() / file
    try:
        saved = json.loads(path.read_text())
        return [saved[name] for name in names]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged") from error
