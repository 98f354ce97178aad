"""`plot`: draw any figure, from saved runs or from nothing."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import plots
from ..base import config, folders
from ..base.errors import InputError
from ..base.report import Json, Report
from ..data import dataset
from ..data.rows import Schema
from ..data.splits import Split
from ..runs import Run, load, locate
from ..tracks import TRACKS
from .comparison import Comparison
from .evaluate import evaluate
from .sweep import Sweep

OF_A_RUN = ["templates", "predictions", "mistakes", "confusion", "sweep"]
FIGURES = ["curves", *OF_A_RUN, "samples", "losses", "regularisation"]
Source = str | Path | Run


@dataclass
class Drawing(Report):
    drawn: Json

    def figures(self) -> Json:
        return self.drawn


def plot(
    *runs: Source,
    figure: str = "curves",
    data: object = None,
    label: str | int | None = None,
    out: folders.Out = None,
    save: bool = True,
) -> plots.Figure:
    """Draw and save a figure. `out` is a folder, or a .png, .jpg, .svg or .pdf file."""
    config.require("figure", figure, config.one_of(FIGURES))
    if (figure == "curves" and not runs) or (figure in OF_A_RUN and len(runs) != 1):
        wanted = "one or more runs" if figure == "curves" else "one run"
        raise InputError(
            f"--figure {figure} needs {wanted}; samples, losses and regularisation need none"
        )
    drawing = _draw(figure, list(runs), data, label)
    if save and out and Path(out).suffix.lower() in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        drawing.path = Path(out).expanduser()
        drawing.path.parent.mkdir(parents=True, exist_ok=True)
        folders.draw(drawing, drawing.path)
    elif save:
        folders.Destination(out, "plot").save(result := Drawing({f"{figure}.png": drawing}))
        drawing.path = Path(result.folder or "", f"{figure}.png")
    return drawing


def _draw(
    figure: str, sources: list[Source], data: object, label: str | int | None
) -> plots.Figure:
    if figure in ("losses", "regularisation"):
        return getattr(plots, figure)()
    if figure == "sweep":
        source = sources[0]
        folder = Path(source.folder or "") if isinstance(source, Run) else locate(source)
        return Sweep(*_saved(folder / "sweep.json", "headline", "penalty", "results")).figure()
    sources = [
        source if isinstance(source, Run) else locate(source) / "model.pt" for source in sources
    ]
    runs = [load(source) for source in sources]
    if figure == "samples":
        if runs and data is None:
            _need_pixels(runs[0].schema, figure)
            return _samples(
                runs[0].data, dataset.reread(runs[0].origin, runs[0].schema, True), runs[0].classes
            )
        found = dataset.load(data, label=label)
        _need_pixels(found.schema, figure)
        return _samples(found.name, found.train, found.schema.classes)
    run = runs[0]
    if figure == "templates":
        W, schema = run.weight.numpy(), run.schema
        title = f"Class templates: {run.config['loss']} on {run.data}"
        if schema.pixels:
            return plots.templates(title, W.reshape(-1, *schema.shape), run.classes, [])
        return plots.templates(title, W, run.classes, schema.features())
    if figure == "confusion":
        return evaluate(run, data, label=label, save=False).figure()
    if figure != "curves":
        _need_pixels(run.schema, figure)
        return evaluate(run, data, label=label, save=False).gallery(figure)
    return _curves(runs, sources[0])


def _curves(runs: list[Run], source: Source) -> plots.Figure:
    if len(runs) > 1:
        places = [f"{run.folder.name}: " if run.folder else "" for run in runs]
        names = [f"{place}{run.track}, {run.headline()}" for place, run in zip(places, runs)]
        return plots.curves("Runs compared", [run.history for run in runs], names)
    if isinstance(source, Run) or Path(source).exists():  # a comparison has no model of its own
        return plots.curves(f"{runs[0].track}: {runs[0].headline()}", [runs[0].history])
    folder = Path(source).parent
    both = {track: load(folder / track) for track in TRACKS}
    saved = _saved(folder / "metrics.json", "differences", "first_failures")
    return Comparison(both["scratch"].headline(), both, *saved).figure()


def _samples(name: str, train: Split, classes: list[str]) -> plots.Figure:
    """Labelled training images, the classes taking turns."""
    y = train.y
    firsts = [np.flatnonzero(y == k)[:30] for k in range(min(len(classes), 30))]
    rows = [rows[turn] for turn in range(30) for rows in firsts if turn < len(rows)][:30]
    captions = [[classes[y[i]]] for i in rows]
    return plots.gallery(f"Training images of {name}", train.X[rows], captions, 10)


def _need_pixels(schema: Schema, figure: str) -> None:
    if not schema.pixels:
        raise InputError(f"{figure} are drawn for images, and this data is a table of features")


def _saved(path: Path, *names: str) -> list[Any]:
    try:
        saved = json.loads(path.read_text())
        return [saved[name] for name in names]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged") from error
