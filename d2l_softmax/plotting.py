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
    """Draw and save a figure. `out` is a folder, or a file that ends in .png, .svg or .pdf."""
    config.require("figure", figure, config.one_of(FIGURES))
    if (figure == "curves" and not runs) or (figure in OF_A_RUN and len(runs) != 1):
        wanted = "one or more runs" if figure == "curves" else "one run"
        raise InputError(
            f"--figure {figure} needs {wanted}; samples, losses and regularisation need none"
        )
    drawing = _draw(figure, list(runs), data, label)
    file = (
        Path(out).expanduser()
        if out and Path(out).suffix.lower() in (".png", ".svg", ".pdf")
        else None
    )
    with folders.claim(out, "plot", save and not file) as folder:
        drawing.path = folder / f"{figure}.png" if folder else file if save else None
        if drawing.path:
            drawing.path.parent.mkdir(parents=True, exist_ok=True)
            with folders.atomic(drawing.path) as path:
                drawing.savefig(path)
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
    folder = runs[0].folder or Path()
    try:
        if figure == "sweep":
            saved = json.loads((folder / "sweep.json").read_text())
            return Sweep(
                *(saved[name] for name in ("headline", "penalty", "results", "best"))
            ).figure()
        if (
            figure == "curves"
            and len(runs) == 1
            and not isinstance(sources[0], Run)
            and folder.parent == Path(sources[0]).expanduser() != folder
        ):
            saved = json.loads((folder.parent / "metrics.json").read_text())
            if "differences" in saved:
                both = {track: load(folder.parent / track) for track in TRACKS}
                return Comparison(both, saved["differences"], saved["first_failures"]).figure()
    except (OSError, KeyError, json.JSONDecodeError) as error:
        raise InputError(
            f"{sources[0]} holds no whole {'sweep' if figure == 'sweep' else 'comparison'}"
        ) from error
    if figure == "curves":
        return plots.curves(runs)
    return getattr(plots, figure)(evaluate(runs[0], data, label=label, save=False))
