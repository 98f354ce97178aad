"""`evaluate`: score a saved run, class by class."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..base import statistics, summary
from ..base.errors import InputError, printable
from ..base.folders import Destination, Out
from ..base.report import Json, Report, Table, dumps
from ..data import dataset, overlap, readers
from ..data.options import Options
from ..data.splits import Split
from ..engine import threads
from ..runs import Run, load
from ..tracks import scratch

if TYPE_CHECKING:
    from ..plots import Figure

DENSE = 1000  # classes whose whole confusion matrix is written out
SHOWN = 40  # classes in its figure


class Evaluation(Report):
    def __init__(self, run: Run, data: str, split: Split, device: str, notes: Json) -> None:
        self.notes = notes  # what was filled or skipped
        self.run, self.data, self.split, self.classes = run, data, split, run.classes
        self.has_probabilities = run.config["loss"] == "cross-entropy"
        winners, sureness, losses, done = [], [], [], 0
        for logits in run.batched_logits(split.X, device):
            y = torch.from_numpy(split.y[done : done + len(logits)]).to(logits.device)
            done += len(logits)
            winners.append(logits.argmax(1))
            if self.has_probabilities:
                sureness.append(scratch.softmax(logits).amax(1))
                losses.append(-scratch.log_softmax(logits).gather(1, y[:, None]))
            else:  # the winning score's lead over the next
                sureness.append(-logits.topk(2).values.diff()[:, 0])
        self.predicted, self.confidence = (torch.cat(v).cpu().numpy() for v in (winners, sureness))
        right = self.predicted == split.y
        self.hits, self.called, self.seen = (
            np.bincount(rows, minlength=len(self.classes))
            for rows in (split.y[right], self.predicted, split.y)
        )
        self.accuracy = float(right.mean())
        self.accuracy_interval = statistics.interval(int(right.sum()), len(right))
        self.log_loss = self.calibration = self.calibration_error = None
        if self.has_probabilities:
            self.log_loss = float(torch.cat(losses).cpu().double().mean())
            self.calibration = statistics.calibration(self.confidence, right)
            self.calibration_error = statistics.calibration_error(self.calibration)
        self.balanced_accuracy = float(np.mean(self.hits[self.seen > 0] / self.seen[self.seen > 0]))
        wrong = np.flatnonzero(~right)
        self.worst = wrong[np.argsort(-self.confidence[wrong], kind="stable")[:24]]
        self.shared_rows: int | None = None  # how many were trained on, if that can be told
        self.unshared_accuracy: float | None = None

    def find_shared(self, seen: np.ndarray, is_training_source: bool) -> None:
        """Count the rows that were trained on, unless chance explains that they are equal."""
        equal = np.isin(self.split.hashes(self.run.encoder.pixels), seen)
        chance = 0 if is_training_source else self.run.summary.get("chance_of_a_twin", 0)
        if not overlap.is_a_leak(int(equal.sum()), len(equal), chance):
            equal[:] = False
        self.shared_rows = int(equal.sum())
        if not equal.all():
            self.unshared_accuracy = float((self.predicted == self.split.y)[~equal].mean())

    def weights(self) -> dict[str, dict[str, float]] | None:
        """A table's weights, by feature and class. Numeric features are standardised."""
        if self.run.encoder.pixels or self.run.weight.numel() > 10**6:
            return None
        rows = zip(self.run.encoder.features(), self.run.weight.T.tolist())
        return {name: dict(zip(self.classes, row)) for name, row in rows}

    @property
    def confusion(self) -> np.ndarray:
        """`confusion[i][j]` counts the rows of class i that were called j."""
        return self.among(np.arange(len(self.classes)))

    def among(self, classes: np.ndarray) -> np.ndarray:
        C, place = len(classes), np.full(len(self.classes), -1)
        place[classes] = np.arange(C)
        i, j = place[self.split.y], place[self.predicted]
        return np.bincount((i * C + j)[(i >= 0) & (j >= 0)], minlength=C * C).reshape(C, C)

    def per_class(self) -> list[Json]:
        """Precision is None for a class never predicted, and recall for one never seen."""
        counts = zip(self.classes, self.hits.tolist(), self.called.tolist(), self.seen.tolist())
        return [
            {
                "class": name,
                "precision": right / called if called else None,
                "recall": right / seen if seen else None,
                "rows": seen,
            }
            for name, right, called, seen in counts
        ]

    def mistakes(self) -> list[Json]:
        """The ten most confident."""
        places = self.split.places
        assert places is not None
        return [
            {
                "input": places[i] if places.dtype == object else f"row {places[i]}",
                "label": self.classes[self.split.y[i]],
                "predicted": self.classes[self.predicted[i]],
                "probability" if self.has_probabilities else "margin": float(self.confidence[i]),
            }
            for i in self.worst[:10]
        ]

    def as_dict(self) -> Json:
        pairs, counts = np.unique(np.c_[self.split.y, self.predicted], axis=0, return_counts=True)
        return {
            "data": self.data,
            "accuracy": self.accuracy,
            "accuracy_interval": self.accuracy_interval,
            "log_loss": self.log_loss,
            "calibration_error": self.calibration_error,
            "calibration": self.calibration,
            "balanced_accuracy": self.balanced_accuracy,
            "shared_rows": self.shared_rows,
            "unshared_accuracy": self.unshared_accuracy,
            "notes": self.notes,
            "classes": self.classes,
            "confusion": self.confusion.tolist() if len(self.classes) <= DENSE else None,
            "confusion_entries": np.c_[pairs, counts].tolist(),
            "per_class": self.per_class(),
            "mistakes": self.mistakes(),
            "weights": self.weights(),
        }

    def blocks(self) -> list[str | Table]:
        low, high = self.accuracy_interval
        scores = f"Accuracy {self.accuracy:.4f} on {len(self.split):,} rows of {self.data}"
        scores += f" (95% interval {low:.3f} to {high:.3f})"
        lines = [printable(f"{scores}; balanced accuracy {self.balanced_accuracy:.4f}")]
        if self.has_probabilities:
            lines.append(
                f"Log loss {self.log_loss:.4f}; calibration error {self.calibration_error:.4f}"
            )
        lines += summary.lines(self.notes | {"shared": self.shared_rows})
        if self.shared_rows and self.unshared_accuracy is not None:
            lines[-1] += f" On the others, the accuracy is {self.unshared_accuracy:.4f}."
        if self.shared_rows is None:
            lines.append(
                "The training rows are not at hand, so these were not checked against them."
            )
        blocks: list[str | Table] = ["\n".join(lines), Table.of(self.per_class())]
        if not self.run.encoder.pixels:
            blocks += self._largest_weights()
        if len(self.worst):
            blocks += ["Most confident mistakes", Table.of(self.mistakes())]
        return blocks

    def _largest_weights(self) -> list[str | Table]:
        W, headings = self.run.weights_to_read(self.classes)
        features = self.run.encoder.features()
        if len(W) == 1:
            title, sizes = "Largest weights (above 0 favours the first class named)", np.abs(W[0])
        else:
            title, sizes = "Largest weights, by class", np.ptp(W, axis=0)
        rows = [[features[j], *W[:10, j].tolist()] for j in np.argsort(-sizes, kind="stable")[:15]]
        return [title, Table(["feature", *headings[:10]], rows)]

    def contents(self) -> dict[str, bytes]:
        return {"evaluation.json": dumps(self.as_dict()).encode()}

    def figure(self) -> "Figure":
        from ..plots import confusion, legible

        shown = np.sort(np.argsort(2 * self.hits - self.seen - self.called, kind="stable")[:SHOWN])
        title = f"{self.data}: accuracy {self.accuracy:.4f}"
        if len(self.classes) > SHOWN:
            title += f" (the {SHOWN} most confused classes)"
        names = legible(self.classes)
        return confusion(title, self.among(shown), self.seen[shown], [names[k] for k in shown])

    def calibration_figure(self) -> "Figure":
        from ..plots import calibration

        if self.calibration is None:
            loss = self.run.config["loss"]
            raise InputError(f"a model trained on the {loss} loss gives no probabilities")
        title = f"{self.data}: calibration error {self.calibration_error:.3f}"
        return calibration(title, self.calibration)

    def figures(self) -> Json:
        pictured = self.run.encoder.pixels and len(self.worst)
        return {
            "confusion.png": self.figure(),
            "mistakes.png": pictured and self.gallery("mistakes"),
        }

    def gallery(self, which: str) -> "Figure":
        """The most confident "mistakes", or "predictions" from throughout the set."""
        from ..plots import gallery, legible

        rows, title = self.worst, f"{'Most confident' if len(self.worst) else 'No'} mistakes"
        if which == "predictions":
            rows = np.linspace(0, len(self.split) - 1, min(24, len(self.split))).astype(int)
            title = "Predictions"
        captions, wrong = [], (self.predicted != self.split.y)[rows].tolist()
        names = legible(self.classes)
        for i, mistaken in zip(rows, wrong):
            truth, guess = names[self.split.y[i]], names[self.predicted[i]]
            sure = f" {self.confidence[i]:.0%}" if self.has_probabilities else ""
            captions.append([f"{'✗' if mistaken else '✓'} {guess}{sure}", f"true: {truth}"])
        return gallery(f"{title} on {self.data}", self.split.X[rows], captions, marked=wrong)


@threads.one_thread()
def evaluate(
    run: str | Path | Run,
    data: object = None,
    *,
    label: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    device: str = "auto",
    out: Out = None,
    save: bool = True,
) -> Evaluation:
    """Score the run on its own test set, or on `data` (on its test split, if it has one)."""
    run, destination = load(run), Destination(out, "evaluate", save)
    notes: Json = {}
    if data is None:
        name = Path(run.origin["test_data"] or run.data).name
        try:
            split = run.test or dataset.reread(
                run.origin, run.encoder, encoding=encoding, decimal=decimal
            )
        except InputError as error:
            raise InputError(
                f"cannot read the run's test rows: {error}; name some with --data"
            ) from error
    else:
        options = Options.given(label, encoding=encoding, decimal=decimal)
        rows = dataset.read_for(run.encoder, data, options)
        name, split, notes = readers.title(data), run.encoder.split(rows), rows.notes
    result = Evaluation(run, name, split, device, notes)
    is_training_source = (
        data is not None and readers.describe(data) == run.origin["data"] != "arrays"
    )
    if run.seen is not None:
        result.find_shared(run.seen, is_training_source)
    elif data is None and not run.origin["test_data"] and readers.is_name(run.origin["data"]):
        result.shared_rows, result.unshared_accuracy = 0, result.accuracy  # its published test set
    else:
        with contextlib.suppress(InputError):
            trained = dataset.reread(run.origin, run.encoder, training=True)
            if run.config["validation"]:
                trained = trained.hold_out(run.config["validation"], run.config["seed"])[0]
            result.find_shared(trained.hashes(run.encoder.pixels), is_training_source)
    destination.save(result)
    return result
