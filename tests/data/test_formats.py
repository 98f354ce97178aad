"""IDX, npz, arrays and image folders, and what all the readers share."""

import contextlib
import io
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from writers import WRITERS, write_folder, write_idx, write_npz

import d2l_softmax as d2l
from d2l_softmax.data import cifar, dataset, idx, images, rows
from d2l_softmax.data.splits import Split


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_format_gives_the_same_tensors(pictures, write):
    X, y = pictures
    source = write(X, y)
    data = dataset.load(source, test_data=source)
    assert data.encoder.pixels and data.encoder.classes == list("0123456789")
    for split in data.train, data.test:
        assert split.X.dtype == np.uint8 and np.array_equal(split.X, X[:, None])
        assert np.array_equal(split.y, y)


def test_a_folder_with_splits_strays_and_a_missing_class(pictures):
    X, y = pictures
    names = np.array(["bus", "car", "train"])[y % 3]
    write_folder(X, names, "set/Training")
    write_folder(X[names != "bus"], names[names != "bus"], "set/Testing")
    write_folder(X[:1], [".ipynb_checkpoints"], "set/Training")
    for stray in "set/readme.txt", "set/Training/car/Thumbs.db", "set/Training/car/._1.png":
        Path(stray).write_text("not a picture")
    for data in dataset.load("set"), dataset.load("set/Training", "set/Testing"):
        assert data.encoder.classes == ["bus", "car", "train"]
        assert len(data.train) == 60 and set(data.test.y) == {1, 2}


def test_many_files_are_decoded_by_workers_in_their_order(pictures, monkeypatch):
    monkeypatch.setattr(images, "LOT", 5)
    folder = write_folder(*pictures)
    assert np.array_equal(dataset.load(folder, folder).test.X[:, 0], pictures[0])
    Path(folder, "9/59.PNG").write_text("not a picture")
    data = dataset.load(folder, folder)
    assert np.array_equal(data.test.X[:, 0], pictures[0][:59])
    assert [Path(name).name for name in data.notes["unreadable"]] == ["59.PNG"]


def test_colour_is_channel_first_from_any_source():
    X, y = np.random.RandomState(0).randint(0, 256, (8, 5, 7, 3), np.uint8), np.arange(8) // 4
    for source in write_folder(X, y), write_npz(x=X, y=y):
        assert np.array_equal(dataset.load(source, source).test.X, X.transpose(0, 3, 1, 2))


@given(st.lists(st.integers(2, 40), min_size=2, max_size=6), st.integers(0, 99))
def test_a_hold_out_is_stratified_and_loses_no_row(sizes, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    rest, held = Split(np.arange(len(y)), y).hold_out(0.2, seed)
    assert sorted([*rest.X, *held.X]) == list(range(len(y))) and set(rest.y) == set(y)
    assert np.abs(np.bincount(held.y, minlength=len(sizes)) - 0.2 * np.array(sizes)).max() < 1.5


def test_a_data_frame_is_matched_by_name(iris):
    frame = pandas.read_csv(iris)
    run = d2l.train(frame, label="species", epochs=3, save=False)
    assert np.array_equal(run.test.X, dataset.load(iris).test.X)
    shuffled = frame.assign(note="text").iloc[:, ::-1]
    assert np.array_equal(d2l.predict(run, shuffled, save=False).X, frame.iloc[:, :4])
    assert (
        dataset.load((frame.iloc[:, :4], pandas.get_dummies(frame.species))).encoder.classes
        == run.classes
    )


def test_a_folders_own_images_look_the_same_in_training_and_prediction(pictures):
    stretched = [np.repeat(x, 2 + i % 3, i % 2) for i, x in enumerate(pictures[0])]
    off_centre = [np.roll(np.pad(x, 6), i % 11 - 5, 1) for i, x in enumerate(pictures[0])]
    for name, X in ("stretched", stretched), ("off-centre", off_centre):
        for split in "train", "test":
            write_folder(X, pictures[1], f"{name}/{split}")
        run = d2l.train(name, epochs=1, save=False)
        assert np.array_equal(d2l.predict(run, f"{name}/test", save=False).X, run.test.X)
        inverted = Image.fromarray(255 - X[0])
        assert np.array_equal(d2l.predict(run, inverted, save=False).X[0], run.test.X[0])


def test_large_readings_keep_their_digits():
    X = 1e12 + np.arange(200.0)[:, None]
    assert d2l.train((X, np.arange(200) >= 100), save=False).history[-1]["test_acc"] > 0.9


@pytest.mark.parametrize(
    "X, y, message",
    [
        ([[1, 2], [3, np.nan]], [0, 1], "row 2, feature 2: nan"),
        ([[1, 2], [3]], [0, 1], "rectangular"),
        ([["a"], ["b"]], [0, 1], "numbers"),
        ([[1], [2]], [0, 1, 1], "2 rows, but the labels have shape"),
        ([[1], [2]], [0, np.nan], "row 2: the label is missing"),
        (np.ones((99, 2)), np.linspace(0, 1, 99), "measurements"),
    ],
)
def test_bad_arrays(X, y, message):
    with pytest.raises(d2l.InputError, match=message):
        dataset.load((X, y))


def test_headers_that_claim_too_much_are_refused(pictures):
    folder = write_idx(*pictures)
    Path(folder, "train-images-idx3-ubyte").write_bytes(idx.header((2**31, 999, 999)))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, dict(descr="<f8", fortran_order=False, shape=(2**40, 9))
    )
    with zipfile.ZipFile("t.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    for source in folder, "t.npz":
        with pytest.raises(d2l.InputError, match="claims"):
            dataset.load(source)


@pytest.mark.parametrize("name", ["idx", "no header", "npz", "png"])
def test_the_size_limit(monkeypatch, pictures, name):
    monkeypatch.setattr(rows, "MAX_BYTES", 40_000)
    with pytest.raises(d2l.InputError, match="past the limit"):
        dataset.load(WRITERS[name](*pictures))


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_reading_never_runs_code(sample_run):
    write_npz(x=np.array([MakesAFolder()]), y=[0])
    Path("batches").mkdir()
    for name in sum(cifar.SPLITS, []):
        Path("batches", name).write_bytes(pickle.dumps(MakesAFolder()))
    Path("metrics.json").write_text(sample_run.to_json())
    torch.save(MakesAFolder(), "model.pt")
    for read, source in (dataset.load, "t.npz"), (dataset.load, "batches"), (d2l.load, "."):
        with pytest.raises(d2l.InputError):
            read(source)
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["idx", "idx, gzipped", "npz", "png"])
@given(st.integers(0, 150) | st.integers(-150, -1), st.binary(max_size=3), st.booleans())
def test_a_damaged_file_gives_data_or_a_clear_error(pictures, name, at, patch, cut):
    source = Path(WRITERS[name](pictures[0][3:9], pictures[1][3:9]))
    file = min((path for path in [source, *source.rglob("*")] if path.is_file()), key=str)
    content = file.read_bytes()
    file.write_bytes(content[:at] + patch + content[at:][len(patch) :] * (not cut))
    with contextlib.suppress(d2l.InputError):
        data = dataset.load(source)
        assert len(data.train) + len(data.notes.get("unreadable", [])) == 5
