"""Run the probes, and put what they find into words."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ... import tracks
from ...base.errors import printable
from ..findings import Result
from ..functions import extremes, formulas
from ..functions.calling import describe, to_array
from ..functions.fitting import Cause, all_close, explain, factor
from . import probes
from .cases import Case
from .probes import PROBES, Probe, Reading

# N, D and C differ within a case and between cases, so that a factor shows which size it is.
SIZES = [(7, 11, 5), (23, 6, 10)]
# Here a missing keepdim broadcasts where it would otherwise raise, and so shows in the numbers.
SQUARE_SIZES = [(7, 11, 7), (10, 6, 10)]
SMALLEST_BATCH, USUAL_BATCH, LARGEST_BATCH = 4, 256, 4096  # to probe with, besides those


@dataclass
class Departure:
    """A function of a track that does not give what PyTorch gives."""

    function: str
    file: str
    message: str
    findings: list[dict[str, str]] = field(default_factory=list)  # each has a code and a message

    @classmethod
    def of(cls, probe: Probe, how: str, causes: list[Cause]) -> "Departure":
        module, _, name = probe.path.partition(".")
        file = f"{probe.track}/{module}.py"
        findings = [{"code": code, "message": words} for code, words in causes]
        return cls(name, file, f"`{name}` in {file} {how}.", findings)

    def causes(self) -> list[str]:
        return [f"{finding['code']}: {finding['message']}" for finding in self.findings]

    def __str__(self) -> str:
        return "\n  ".join(map(printable, [self.message, *self.causes()]))

    def in_one_line(self) -> str:
        return " ".join([self.message, *self.causes()])


def first_departure(loss: str, batch_size: int = USUAL_BATCH) -> Departure | None:
    """Of the functions that train with this loss."""
    cases = _cases(batch_size)
    for probe in PROBES:
        if probe.loss in (None, loss) and (departure := _run(probe, cases, batch_size)):
            return departure
    return None


def judge_track(folder: Path) -> list[Result]:
    """The rows of `check scratch`. A wrong function gets the only row, as others call it."""
    cases = _cases(USUAL_BATCH)
    rows: dict[str, Result] = {}
    for probe in PROBES:
        if probe.track != folder.resolve().name:
            continue
        module, _, name = probe.path.partition(".")
        row = rows.setdefault(probe.path, Result(str(folder / f"{module}.py"), name))
        if departure := _run(probe, cases, USUAL_BATCH):
            for finding in departure.findings or [{"code": "wrong-value", "message": ""}]:
                row.add(finding["code"], f"{departure.message} {finding['message']}".strip())
            return [row]
        for code, words in _extreme_causes(probe):
            row.add(code, words)
    return list(rows.values())


def _cases(batch_size: int) -> list[Case]:
    N = min(max(batch_size, SMALLEST_BATCH), LARGEST_BATCH)
    return [Case.draw(*sizes) for sizes in [(N, 9, 3), *SIZES]]


def at_extremes() -> Departure | None:
    """The first function that fails at logits of a thousand, where exp overflows or underflows."""
    for probe in PROBES:
        if causes := _extreme_causes(probe):
            return Departure.of(probe, "differs from PyTorch at extreme logits", causes)
    return None


def _extreme_causes(probe: Probe) -> list[Cause]:
    if probe.measure not in (probes.softmax, probes.log_softmax, probes.cross_entropy_loss):
        return []

    def measure(O: np.ndarray, y: np.ndarray) -> tuple[dict[str, Any], list[Any], list[Any]]:
        readings = _read(probe, Case.of_logits(O, y))
        expected, got = [r.formulas[0][1] for r in readings], [r.got for r in readings]
        if readings[0].quantity == "loss":  # `extremes` knows the mean loss
            expected[0], got[0] = expected[0].mean(), got[0].mean()
        return {"O": O, "y": y}, expected, got

    result = Result("", None)
    with _quietly():
        extremes.probe(measure, result)
    return [(finding["code"], finding["message"]) for finding in result.findings]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """An edited function may print or warn, and the caller may have turned autograd off."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
        torch.enable_grad(),
    ):
        warnings.simplefilter("ignore")
        yield


@_quietly()
def _run(probe: Probe, cases: list[Case], batch_size: int) -> Departure | None:
    try:
        return _compare(probe, cases, batch_size)
    except Exception as error:  # an edited function may raise anything
        where, _ = describe(error, str(tracks.FOLDER / probe.track))
    causes = []
    with contextlib.suppress(Exception):
        if square := _compare(probe, [Case.draw(*sizes) for sizes in SQUARE_SIZES], batch_size):
            causes = [(finding["code"], finding["message"]) for finding in square.findings]
    return Departure.of(probe, f"fails: {where.removesuffix('.')}", causes)


def _read(probe: Probe, case: Case) -> list[Reading]:
    readings = probe.measure(tracks.TRACKS[probe.track], case)
    return [reading._replace(got=to_array(reading.got)) for reading in readings]


def _compare(probe: Probe, cases: list[Case], batch_size: int) -> Departure | None:
    for readings in zip(*(_read(probe, case) for case in cases)):  # one quantity, in each case
        quantity, got = readings[0].quantity, [reading.got for reading in readings]
        table = formulas.across([reading.formulas for reading in readings])
        expected = table[0][1]
        if all_close(got, expected):
            continue
        causes = explain(got, table, [(case.N, case.D, case.C) for case in cases]) or []
        causes = [(code, f"the {quantity} {words}") for code, words in causes]
        return Departure.of(probe, _how(quantity, got, expected, batch_size), causes)
    return None


def _how(quantity: str, got: list[np.ndarray], expected: list[Any], batch_size: int) -> str:
    """The first case has the run's batch size, so a factor is the one that training met."""
    if got[0].shape != np.shape(expected[0]):
        return f"gives shape {got[0].shape}, where PyTorch's {quantity} has {np.shape(expected[0])}"
    if not all(np.isfinite(values).all() for values in got):
        return f"gives NaN or infinity in place of PyTorch's {quantity}"
    k = factor(got[:1], expected[:1])
    if k == 0:
        return f"gives zeros in place of PyTorch's {quantity}"
    if k == -1:
        return f"gives the negative of PyTorch's {quantity}"
    if k == batch_size != 1:
        return f"gives {batch_size} times PyTorch's {quantity}, which is the batch size"
    one_number = got[0].size == 1  # which is always some multiple of another
    if k is None or k == 1 or (one_number and factor(got, expected) is None):
        return f"does not give PyTorch's {quantity}"
    return f"gives {k:.4g} times PyTorch's {quantity}"
