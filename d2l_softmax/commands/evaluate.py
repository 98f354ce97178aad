"""`evaluate`: score a saved run, class by class."""

from pathlib import Path
from typing import Any

import numpy as np

from . import folders
from .data import dataset
from .data.dataset import Split
from .errors import InputError
from .report import Report, Table, printable
from .runs import Run, load


class Evaluation(Report):
    """`confusion[i][j]` counts the rows of class i that were called j."""

    def __init__(self, run: Run, data: str, split: Split, device: str) -> None:
        self.run, self.data, self.split, self.classes = run, data, split, run.classes
        logits, C = run.logits(split.X, device), len(run.classes)
        self.predicted = logits.argmax(1).numpy()
        self.confusion = np.bincount(split.y * C + self.predicted, minlength=C * C).reshape(C, C)
        self.accuracy = float(self.confusion.trace() / len(split))
        P = run.probabilities(logits)
        self.has_probabilities = P is not None
        if P is not None:
            self.confidence = P.max(1)
        else:  # the winning score's lead over the next
            self.confidence = -logits.topk(2).values.diff()[:, 0].numpy()
        wrong = np.flatnonzero(self.predicted != split.y)
        self.worst = wrong[np.argsort(-self.confidence[wrong], kind="stable")[:24]]

    def per_class(self) -> list[dict[str, Any]]:
        """Precision is None for a class never predicted, and recall for one never seen."""
        sums = [self.confusion.diagonal(), self.confusion.sum(0), self.confusion.sum(1)]
        counts = zip(self.classes, *np.array(sums).tolist())
        return [
            {
                "class": name,
                "precision": right / called if called else None,
                "recall": right / seen if seen else None,
                "rows": seen,
            }
            for name, right, called, seen in counts
        ]

    def mistakes(self) -> list[dict[str, Any]]:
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

    def as_dict(self) -> dict[str, Any]:
        return {
            "data": self.data, "accuracy": self.accuracy, "classes": self.classes,
            "confusion": self.confusion.tolist(), "per_class": self.per_class(),
            "mistakes": self.mistakes(),
        }  # fmt: skip

    def blocks(self) -> list[str | Table]:
        def table(rows: list[dict[str, Any]]) -> Table:
            return Table(list(rows[0]), [list(row.values()) for row in rows])

        blocks: list[str | Table] = [
            f"Accuracy {self.accuracy:.4f} on {len(self.split):,} rows of {printable(self.data)}",
            table(self.per_class()),
        ]
        return blocks + (
            ["Most confident mistakes", table(self.mistakes())] if len(self.worst) else []
        )

    def figure(self) -> Any:
        from .plots import confusion

        return confusion(self)


def evaluate(
    run: str | Path | Run,
    data: Any = None,
    *,
    label: str | int | None = None,
    device: str = "auto",
    out: folders.Out = None,
    save: bool = True,
) -> Evaluation:
    """Score the run on its own test set, or on `data` (on its test split, if it has one)."""
    run = load(run)
    with folders.claim(out, "evaluate", save) as folder:
        if data is None:
            name = Path(run.origin["test_data"] or run.data).name
            result = Evaluation(run, name, _own_test_set(run), device)
        else:
            rows = dataset.read_test(data, label, run.schema, run.origin["data"])
            split = dataset.labelled(rows, run.schema)
            result = Evaluation(run, dataset.short_name(data), split, device)
        if folder:
            folders.write(result, folder, "confusion.png", "evaluation.json")
            if run.schema.pixels and len(result.worst):
                from .plots import mistakes

                folders.draw(mistakes(result), folder / "mistakes.png")
    return result


def _own_test_set(run: Run) -> Split:
    if run.test:
        return run.test
    origin = dict(run.origin)
    fingerprint = origin.pop("test_fingerprint")
    if "arrays" in (origin["data"], origin["test_data"]):
        raise InputError(
            "this run was given arrays, which it did not save; name the test rows with --data"
        )
    try:
        test = dataset.load(**origin).test
    except InputError as error:
        raise InputError(
            f"cannot read the run's data again: {error}; name the test rows with --data"
        ) from error
    if test.fingerprint() != fingerprint:  # a new split could hold rows that the model trained on
        raise InputError(
            f"{origin['test_data'] or origin['data']} has changed since training; "
            "name the test rows with --data"
        )
    return test
