"""`plot`: draw any figure, from saved runs or from nothing."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import plots
from ..base import config, folders
from ..base.errors import InputError
from ..base.report import Json, Report
from ..data import dataset
from ..data.encoder import Encoder
from ..data.splits import Split
from ..engine import threads
from ..runs import Run, load, locate, storage
from . import comparison, legends
from .comparison import Comparison
from .evaluate import evaluate
from .legends import Plotted
from .sweep import Sweep

OF_RUNS = ["curves", "steps"]
OF_A_RUN = ["templates", "predictions", "mistakes", "confusion", "calibration", "sweep"]
LESSONS = ["softmax", "losses", "regularisation"]
FIGURES = [*OF_RUNS, *OF_A_RUN, "samples", *LESSONS]
WITH_A_LOSS_AXIS = [*OF_RUNS, "sweep"]
Source = str | Path | Run | Comparison | Sweep


@dataclass
class Drawing(Report):
    drawn: Json

    def figures(self) -> Json:
        return self.drawn


@threads.one_thread()
def plot(
    *runs: Source,
    figure: str = "curves",
    log: bool = False,
    title: str | None = None,
    data: object = None,
    label: str | int | None = None,
    out: folders.Out = None,
    save: bool = True,
) -> plots.Figure:
    """Draw and save a figure. `out` is a folder, or a .png, .jpg, .svg or .pdf file."""
    config.require("figure", figure, config.one_of(FIGURES))
    if (figure in OF_RUNS and not runs) or (figure in OF_A_RUN and len(runs) != 1):
        wanted = "one or more runs" if figure in OF_RUNS else "one run"
        raise InputError(
            f"--figure {figure} needs {wanted}; samples, {', '.join(LESSONS)} need none"
        )
    if log and figure not in WITH_A_LOSS_AXIS:
        raise InputError(f"--log is for the figures with a loss: {', '.join(WITH_A_LOSS_AXIS)}")

    if figure in LESSONS:
        drawing = getattr(plots, figure)()
    elif figure in OF_RUNS:
        drawing = _draw_training(figure, [_open(source) for source in runs], log)
    elif figure == "sweep":
        drawing = _sweep(runs[0]).figure(log)
    else:
        drawing = _draw_pictures(figure, _run(runs[0]) if runs else None, data, label)
    if title is not None:
        drawing.set_title(str(title))

    if save and out and Path(out).suffix.lower() in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        drawing.path = Path(out).expanduser()
        drawing.path.parent.mkdir(parents=True, exist_ok=True)
        folders.draw(drawing, drawing.path)
    elif save:
        folders.Destination(out, "plot").save(result := Drawing({f"{figure}.png": drawing}))
        drawing.path = Path(result.folder or "", f"{figure}.png")
    return drawing


def _run(source: Source) -> Run:
    """The model that a source stands for."""
    found: object = source
    if isinstance(source, Comparison):
        found = source.runs.get("scratch")
    elif isinstance(source, Sweep):
        found = source.run
    if not isinstance(found, str | Path | Run):
        raise InputError(f"this {type(source).__name__} holds no run to draw")
    return load(found)


def _open(source: Source) -> Plotted:
    if isinstance(source, Comparison):
        return legends.of_comparison(source.as_dict(), source.folder)
    if isinstance(source, str | Path):
        folder = locate(source)
        if (folder / "metrics.json").is_file() and not (folder / "model.pt").exists():
            with storage.reading(folder):
                saved = json.loads((folder / "metrics.json").read_bytes())
                if "runs" in saved:
                    return legends.of_comparison(saved, folder)
        source = folder / "model.pt"  # which needs no second search
    return legends.of_run(_run(source))


def _draw_training(figure: str, runs: list[Plotted], log: bool) -> plots.Figure:
    if figure == "curves" and len(runs) == 1 and runs[0].comparison:
        return comparison.draw(runs[0].comparison, log)
    title, names = legends.title_and_names(runs)
    kinds = [run.settings.get("loss", "cross-entropy") for run in runs]
    if figure == "curves":
        return plots.curves(title, [run.history for run in runs], names, log, kinds)
    losses = []
    for run in runs:
        if run.steps is None and run.history:
            raise InputError(
                f"{run.folder} lacks the loss at each step, as an earlier release saved it; "
                "train it again, or use --figure curves"
            )
        losses.append((run.steps.every, run.steps.loss) if run.steps else (1, []))
    return plots.steps(title, losses, names, log, kinds)


def _sweep(source: Source) -> Sweep:
    if isinstance(source, Sweep):
        return source
    folder = locate(source) if isinstance(source, str | Path) else Path(source.folder or "")
    if not (folder / "sweep.json").is_file():
        raise InputError(f"{folder} is not a sweep: it has no sweep.json")
    with storage.reading(folder):
        saved = json.loads((folder / "sweep.json").read_bytes())
        return Sweep(saved["headline"], saved["penalty"], saved["results"])


def _draw_pictures(
    figure: str, run: Run | None, data: object, label: str | int | None
) -> plots.Figure:
    if run is None or (figure == "samples" and data is not None):
        found = dataset.load(data, label=label)
        _need_pixels(found.encoder, figure)
        return _samples(found.name, found.train, found.encoder.classes)
    if figure == "templates":
        (W, names), encoder = run.weights_to_read(plots.legible(run.classes)), run.encoder
        title = f"Class templates: {run.config['loss']} on {run.data}"
        if encoder.pixels:
            return plots.templates(title, W.reshape(-1, *encoder.shape), names, [])
        return plots.templates(title, W, names, plots.legible(encoder.features(), "feature"))
    if figure == "confusion":
        return evaluate(run, data, label=label, save=False).figure()
    if figure == "calibration":
        return evaluate(run, data, label=label, save=False).calibration_figure()
    _need_pixels(run.encoder, figure)
    if figure == "samples":
        return _samples(run.data, dataset.reread(run.origin, run.encoder, True), run.classes)
    return evaluate(run, data, label=label, save=False).gallery(figure)


def _samples(name: str, train: Split, classes: list[str]) -> plots.Figure:
    """Labelled training images, the classes taking turns."""
    y = train.y
    firsts = [np.flatnonzero(y == k)[:30] for k in range(min(len(classes), 30))]
    rows = [rows[turn] for turn in range(30) for rows in firsts if turn < len(rows)][:30]
    names = plots.legible(classes)
    captions = [[names[y[i]]] for i in rows]
    return plots.gallery(f"Training images of {name}", train.X[rows], captions, 10)


def _need_pixels(encoder: Encoder, figure: str) -> None:
    if not encoder.pixels:
        raise InputError(f"{figure} are drawn for images, and this data is a table of features")
