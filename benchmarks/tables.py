"""Default training on tables beside scikit-learn's LogisticRegressionCV, on the same splits.

    python benchmarks/tables.py [FILE LABEL ...]

With no arguments it takes the four tables that come with scikit-learn.
Both sides get the columns as this project reads them, and neither time includes reading.
"""

import logging
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import d2l_softmax
from d2l_softmax.data import dataset

SEEDS = 0, 1, 2


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def both_sides(file, label, seed):
    """Accuracy, log loss and seconds, each for this project and then for scikit-learn."""
    data, reading = timed(dataset.load, file, label=label, seed=seed)
    run, seconds = timed(d2l_softmax.train, file, label=label, seed=seed, save=False)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), list(data.encoder.table.categories)),
        remainder=StandardScaler(),
    )
    peer = make_pipeline(columns, LogisticRegressionCV(scoring="neg_log_loss"))
    with threadpool_limits(1):  # its best on tables of this size
        _, peer_seconds = timed(peer.fit, data.train.X, data.train.y)
    P, last = peer.predict_proba(data.test.X), run.history[-1]
    return (
        (last["test_acc"], np.mean(peer.classes_[P.argmax(1)] == data.test.y)),
        (last["test_loss"], log_loss(data.test.y, P, labels=peer.classes_)),
        (seconds - reading, peer_seconds),
    )


def bundled_tables(folder):
    for name in "iris", "wine", "breast_cancer", "digits":
        file = Path(folder, f"{name}.csv")
        getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv(file, index=False)
        yield file, "target"


def main(folder):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    tables = list(zip(sys.argv[1::2], sys.argv[2::2])) or list(bundled_tables(folder))
    both_sides(*tables[0], seed=0)  # to import everything
    results = []
    for file, label in tables:
        try:
            results.append(np.mean([both_sides(file, label, seed) for seed in SEEDS], 0))
        except ValueError as error:
            print(f"{file}: left out ({str(error)[:80]})")
            continue
        print(
            Path(file).name,
            *(f"{ours:.4f} / {theirs:.4f}" for ours, theirs in results[-1]),
            sep="  ",
        )
    accuracy, loss, seconds = np.transpose(results, (1, 2, 0))
    print(f"{len(results)} tables, here / scikit-learn")
    print("mean accuracy {:.4f} / {:.4f}".format(*accuracy.mean(1)))
    print("mean log loss {:.4f} / {:.4f}".format(*loss.mean(1)), end="; ")
    print(f"within 5% on {(loss[0] <= 1.05 * loss[1]).sum()}")
    print("seconds in all {:.1f} / {:.1f}".format(*seconds.sum(1)), end="; ")
    print(f"median speed-up {np.median(seconds[1] / seconds[0]):.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
