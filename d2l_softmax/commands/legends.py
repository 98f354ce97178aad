"""Name the runs of one figure: the title says what they share, and the legend what differs."""

from dataclasses import dataclass
from pathlib import Path

from ..base.report import Json
from ..engine.traces import StepLosses
from ..runs import Run, storage
from ..runs.report import data_title

# Each setting's words, in the order in which they are said.
FORMS = {
    "model": "{}",
    "loss": "{} loss",
    "data": "on {}",
    "recipe": "{} recipe",
    "lr": "learning rate {:g}",
    "batch_size": "batch size {}",
    "weight_decay": "weight decay {:g}",
    "momentum": "momentum {:g}",
    "schedule": "{} schedule",
    "label_smoothing": "label smoothing {:g}",
    "center": "centred",
    "balance": "balanced",
    "validation": "validation {:g}",
    "epochs": "{} epochs",
    "track": "{} track",
    "dtype": "{}",
    "device": "{}",
}
# When all runs share one of these, the title leaves it out.
UNREMARKABLE = {"recipe": "d2l", "schedule": "constant", "dtype": "float32", "device": "cpu"}
CHOSEN = "chosen"  # by cross-validation, so that it may differ from seed to seed
SHOWN_BY_THE_AXES = {"epochs", "validation"}


@dataclass
class Plotted:
    """What a figure needs of a run."""

    settings: Json
    history: list[Json]
    steps: StepLosses | None
    diverged: bool
    folder: Path | None
    source: object = None  # tells apart two data sets of one name, or two choices of columns
    comparison: Json | None = None  # its whole metrics.json, if it is one

    def phrase(self, name: str) -> str | None:
        value = self.settings.get(name)
        if value is None:
            return None
        if value == CHOSEN:
            return f"chosen {FORMS[name].removesuffix(' {:g}')}"
        if value is False:
            return f"not {FORMS[name]}"
        return FORMS[name].format(data_title(value) if name == "data" else value)


def of_run(run: Run) -> Plotted:
    origin = run.origin
    source = (
        origin["data"],
        origin["test_data"],
        origin.get("rows_fingerprint"),
        run.encoder.columns,
    )
    return _plotted(run.as_dict(), run.folder, source)


def of_comparison(saved: Json, folder: Path | None) -> Plotted:
    """The scratch run stands for the tracks' comparison, and the user's run for their own."""
    if "scratch" in saved["runs"]:
        plotted = _plotted(saved["runs"]["scratch"], folder)
    else:
        own = saved["runs"]["yours"]
        settings = saved.get("settings") or {"model": "your net"}
        steps = storage.step_losses(own)
        plotted = Plotted(settings, own["history"], steps, own["status"] == "diverged", folder)
    plotted.comparison = saved
    return plotted


def _plotted(saved: Json, folder: Path | None, source: object = None) -> Plotted:
    settings = saved["config"] | {name: saved[name] for name in ("data", "track", "device")}
    settings["model"] = (
        "softmax regression" if settings["loss"] == "cross-entropy" else "linear model"
    )
    settings |= dict.fromkeys(saved.get("summary", {}).get("chosen", {}), CHOSEN)
    diverged = saved["status"] == "diverged"
    return Plotted(settings, saved["history"], storage.step_losses(saved), diverged, folder, source)


def title_and_names(runs: list[Plotted]) -> tuple[str, list[str]]:
    """Runs that differ only in their seed get one name, by which the figure averages them."""
    shared: list[str | None] = []
    differing = []
    for name in FORMS:
        phrases = {run.phrase(name) for run in runs}
        if len(phrases - {None}) > 1:
            differing.append(name)
        elif None not in phrases and _is_notable(name, runs[0].settings[name]):
            shared += phrases
    title = ", ".join(filter(None, shared)).replace(", on ", " on ") or "Runs compared"
    title = title[0].upper() + title[1:]
    if len(runs) == 1:
        return title, []

    if "loss" in differing and all("track" in run.settings for run in runs):
        differing = [name for name in differing if name != "model"]  # the loss says it
    words = [", ".join(filter(None, map(run.phrase, differing))) for run in runs]
    names = []
    for number, (run, own) in enumerate(zip(runs, words), 1):
        alike = [other for other, theirs in zip(runs, words) if theirs == own]
        parts = [own, _tell_apart(run, alike, number) if len(alike) > 1 else ""]
        if run.diverged:
            parts.append(f"diverged in epoch {len(run.history) + 1}")
        names.append(", ".join(filter(None, parts)))
    return title, names


def _is_notable(name: str, value: object) -> bool:
    return bool(value) and value != UNREMARKABLE.get(name) and name not in SHOWN_BY_THE_AXES


def _tell_apart(run: Plotted, alike: list[Plotted], number: int) -> str:
    """Words for a run whose settings are those of others too."""
    seeds = [other.settings.get("seed") for other in alike]
    same_data = all(other.source == run.source for other in alike)
    if len(set(seeds)) < len(alike) or not same_data:
        return _folder_name(run, alike) or f"run {number}"
    finished = [other for other in alike if len(other.history) == other.settings["epochs"]]
    if len(finished) > 1 and any(other is run for other in finished):
        return f"mean and range of {len(finished)} seeds"
    return f"seed {run.settings['seed']}"


def _folder_name(run: Plotted, alike: list[Plotted]) -> str | None:
    """Its folder's name, or else its whole path, if no other run has that too."""
    if run.folder is None:
        return None
    others = [other.folder for other in alike if other is not run and other.folder]
    if run.folder.name not in [folder.name for folder in others]:
        return run.folder.name
    return None if run.folder in others else str(run.folder)
