"""The command line. It imports torch only once a command needs it."""

import codecs
import contextlib
import json
import logging
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import click

from .base.errors import InputError, printable
from .base.report import Progress, Report, for_a_spreadsheet

# In torch's words:
NO_MEMORY = re.compile("(out of|allocate|not enough) memory|bad_alloc|ALLOC_FAILED")


def option(
    name: str, help: str, kind: Any = str, metavar: str | None = None
) -> Callable[[Any], Any]:
    """An option whose default and range are the Python call's."""
    if kind is bool:
        return click.option(*name.split(), help=help, is_flag=True, default=None)
    return click.option(*name.split(), help=help, type=kind, metavar=metavar)


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def counts(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


LABEL = option("--label", "A table's label column, by name or by number from 1.", metavar="COLUMN")
SPELLING = [
    option("--encoding", "A table's text encoding, if it is not UTF-8.", metavar="NAME"),
    option("--decimal", "A table's decimal mark, if 1.250 could mean 1250.", metavar=".|,"),
]
DEVICE = option("--device", "auto (default), cpu, cuda, cuda:1, mps, ...", metavar="NAME")
OUT = option("--out", "Folder for the result. Default: a new one in runs/.", metavar="DIR")
JSON = option("--json as_json", "Print one JSON object.", bool)
CSV = option("--csv as_csv", "Print CSV.", bool)
COMPILE = option("--compile", "On CUDA, replay the step as a graph.", bool)
DATA = option(
    "--data",
    "fashion-mnist (default), sample, mnist, cifar10, a file or a folder.",
    metavar="NAME|PATH",
)
PROBLEM = [
    DATA,
    LABEL,
    option(
        "--recipe", "d2l (default), cs231n or tuned. Other options override it.", metavar="NAME"
    ),
    option("--loss", "cross-entropy (default), hinge, squared, l1 or huber.", metavar="NAME"),
    option("--label-smoothing", "For cross-entropy. Default: 0.", float),
    option("--center/--no-center", "Subtract the mean training image.", bool),
    option("--drop", "A table's columns to leave out.", metavar="COLUMN,..."),
    option("--keep", "Columns to use, though they look like ids.", metavar="COLUMN,..."),
    option("--categorical", "Columns whose numbers are codes.", metavar="COLUMN,..."),
    *SPELLING,
    option("--seed", "Fixes the weights, the batches and the splits. Default: 0.", int),
]
PENALTY = [
    option(
        "--weight-decay", "L2 penalty on W, as in PyTorch. Default: 0; chosen for a table.", float
    ),
    option("--reg", "The same penalty as in CS231n: weight decay / 2.", float),
]
BATCH = option("--batch-size", "Default: 256, or less for a small file.", int)
LR = option("--lr", "Default: 0.1 for cross-entropy, less where the loss or data needs it.", float)
TRAINING = [
    option("--epochs", "Default: 10, or more for a small file.", int),
    option("--momentum", "Default: 0, or 0.9 for a table.", float),
    option("--schedule", "constant, or cosine (the default for a table).", metavar="NAME"),
    option("--balance", "Weigh the classes equally, however many rows each has.", bool),
    option("--validation", "Training rows to hold out: a share below 1, or a count.", float),
    option(
        "--test-data", "Test rows. Default: the data's own, or a held-out fifth.", metavar="PATH"
    ),
    option("--dtype", "float32 (default) or float64.", metavar="NAME"),
    DEVICE,
    OUT,
]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="d2l-softmax")
def cli() -> None:
    """Softmax regression, by hand and with PyTorch's parts. Start with `d2l-softmax compare`."""


def command(*parameters: Callable[[Any], Any]) -> Callable[[Any], click.Command]:
    def register(function: Any) -> click.Command:
        for parameter in reversed((*parameters, JSON)):
            function = parameter(function)
        return cli.command()(function)

    return register


@command(*PROBLEM, BATCH, LR, *PENALTY, *TRAINING)
def compare(**options: Any) -> int:
    """Train both tracks and judge whether they agree."""
    return call("compare", **options)


TRACK = option("--track", "scratch (default) or concise.", metavar="NAME")


@command(TRACK, *PROBLEM, BATCH, LR, *PENALTY, *TRAINING, COMPILE, CSV)
def train(**options: Any) -> int:
    """Train one track and save the run."""
    return call("train", **options)


@command(
    option("--lr", "Learning rates. Default: four around the usual one.", numbers, "A,B,..."),
    option("--weight-decay", "Penalties, as in PyTorch. Default: four.", numbers, "A,B,..."),
    option("--reg", "Penalties as in CS231n: weight decay / 2.", numbers, "A,B,..."),
    option("--batch-size", "Batch sizes. Default: the usual one.", counts, "A,B,..."),
    *PROBLEM, *TRAINING, COMPILE,
)  # fmt: skip
def sweep(**options: Any) -> int:
    """Train a grid of learning rates, penalties and batch sizes."""
    return call("sweep", **options)


@command(
    *PROBLEM,
    BATCH,
    *PENALTY,
    option("--coordinates", "How many to check for each loss. Default: 8.", int),
    DEVICE,
)
def gradcheck(**options: Any) -> int:
    """Check the gradients against central differences."""
    return call("gradcheck", **options)


@command(
    click.argument("paths", nargs=-1, required=True, metavar="PATH[:FUNCTION]..."),
    option(
        "--kind",
        "What a function of another name is: "
        "softmax_loss, svm_loss, softmax, cross_entropy, accuracy or sgd.",
        metavar="NAME",
    ),
    option("--timeout", "Seconds of its own work allowed to each file. Default: 10.", float),
    option("--require", "What each submission must hold, as in softmax,training.", str, "NAME,..."),
    option("--feedback", "Write a Markdown page for each student there.", metavar="DIR"),
    CSV,
)
def check(paths: tuple[str, ...], **options: Any) -> int:
    """Check scripts and notebooks, and name their mistakes.

    This runs the code in the files, as pytest does.
    """
    return call("check", *paths, **options)


@command(
    click.argument("run"),
    option(
        "--data --test-data data",
        "Rows to score. Default: the run's test set.",
        metavar="NAME|PATH",
    ),
    LABEL,
    *SPELLING,
    DEVICE,
    OUT,
)
def evaluate(run: str, **options: Any) -> int:
    """Score a saved run, class by class."""
    return call("evaluate", run, **options)


@command(
    click.argument("run"),
    click.argument("inputs", nargs=-1, required=True),
    LABEL,
    *SPELLING,
    DEVICE,
    OUT,
    CSV,
)
def predict(run: str, inputs: tuple[str, ...], **options: Any) -> int:
    """Label images, folders of images or rows of a table."""
    return call("predict", run, *inputs, **options)


@command(
    click.argument("runs", nargs=-1),
    option(
        "--figure",
        "curves (default), steps, sweep, templates, predictions, mistakes, confusion, "
        "calibration, samples, softmax, losses or regularisation.",
        metavar="NAME",
    ),
    option("--log", "Draw the loss on a logarithmic axis.", bool),
    option("--title", "The figure's title.", metavar="TEXT"),
    DATA,
    LABEL,
    option(
        "--out",
        "A folder, or a .png, .jpg, .svg or .pdf file. Default: a new folder in runs/.",
        metavar="PATH",
    ),
)
def plot(runs: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Overlay saved runs, or draw another figure."""
    path = _function("plot")(*runs, **given(options)).path
    click.echo(json.dumps({"file": str(path)}) if as_json else f"Saved {path}")
    return 0


def call(name: str, *arguments: Any, as_json: bool, as_csv: bool = False, **options: Any) -> int:
    if as_csv and as_json:
        raise InputError("give --csv or --json, not both")
    with progress_bar(wanted="epochs" in options) as progress:
        result = _function(name)(*arguments, **given(options | {"progress": progress}))
    if as_csv:  # as bytes, so that the encoding and the line ends are the same everywhere
        content = for_a_spreadsheet(result.to_csv())
        click.echo(content if _starts_a_file() else content.removeprefix(codecs.BOM_UTF8), nl=False)
    else:
        click.echo(result.to_json() if as_json else result)
    return 0 if result.ok else 1


def _starts_a_file() -> bool:
    """As after `> grades.csv`. A program that reads from a pipe would not expect Excel's mark."""
    try:
        output = os.fstat(sys.stdout.fileno())
    except (OSError, ValueError):  # standard output has been replaced by something that is no file
        return False
    return stat.S_ISREG(output.st_mode) and output.st_size == 0


def _use_utf_8() -> None:
    """Redirected output on Windows has a code page that lacks most of the world's letters."""
    for stream in sys.stdout, sys.stderr:
        is_chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
        encoding = None if is_chosen else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]


def _function(name: str) -> Callable[..., Any]:
    return getattr(import_module(f"{__package__}.commands.{name}"), name)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@contextlib.contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress | None]:
    """A bar on standard error, if that is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    with tqdm(unit="epoch", leave=False) as bar, logging_redirect_tqdm():

        def update(done: int, total: int, report: Report) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield update


def main() -> None:
    """Exit with 0 on success, 1 on a negative verdict or divergence, 2 on bad input."""
    os.environ["MPLBACKEND"] = "agg"  # a notebook exports its own, which may not be installed here
    logging.basicConfig(format="%(message)s")
    _use_utf_8()
    try:
        status = cli.main(prog_name="d2l-softmax", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = 2
    except click.Abort:
        click.echo("Interrupted.", err=True)
        status = 130
    except (click.ClickException, InputError, OSError, MemoryError, RuntimeError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        if isinstance(error, MemoryError | RuntimeError):
            if isinstance(error, RuntimeError) and not NO_MEMORY.search(message):
                raise
            message = "out of memory; use less data, a smaller --batch-size or another --device"
        click.echo(f"error: {printable(message)}", err=True)
        status = 2
    sys.exit(status)
