"""Saved runs, and what evaluate, predict and plot make of them."""

import csv
import io
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import FIXTURES
from matplotlib.text import Text
from PIL import Image, ImageOps
from pytest import approx
from sklearn import datasets, metrics
from torch import nn

import d2l_softmax as d2l
from d2l_softmax import plots
from d2l_softmax.base.folders import Destination
from d2l_softmax.commands import plot as plotting
from d2l_softmax.data import photos
from d2l_softmax.data.pixels import ImageEncoder

VERSION_1 = FIXTURES / "v1/iris-run"


def test_a_version_1_run_opens_whole(device):
    run, saved = d2l.load(VERSION_1), json.loads((VERSION_1 / "metrics.json").read_text())
    assert run.classes == ["setosa", "versicolor", "virginica"]
    assert run.history == saved["history"] and run.config == saved["config"]
    X, y = datasets.load_iris(return_X_y=True)
    for track in "scratch", "concise":
        logits = run.model(track, device)(run.scaling(torch.tensor(X)))
        assert (logits.argmax(1).cpu().numpy() == y).sum() == 144


@pytest.mark.parametrize(
    "fixture",
    ["v1/pictures", "v1/counts", "v1/bare", "v1/units"]
    + ["v2/orders", "v2/pictures", "v3/flats", "v3/scans"],
)
def test_earlier_versions_give_the_same_scores_and_predictions(fixture, monkeypatch):
    version, name = fixture.split("/")
    monkeypatch.chdir(VERSION_1.parents[1] / version)
    expected = json.loads(Path(f"{name}-run/expected.json").read_text())
    scored = d2l.evaluate(f"{name}-run", save=False)
    assert [Path(str(place)).as_posix() for place in scored.split.places] == list(
        map(str, expected["test_rows"])
    )
    assert scored.accuracy == expected["accuracy"]
    result = d2l.predict(f"{name}-run", expected["source"], save=False)
    assert result.labels == expected["labels"]
    assert result.probabilities == approx(np.array(expected["probabilities"]), abs=2e-6)


def test_a_version_1_run_fills_gaps_and_finds_its_training_rows(monkeypatch):
    monkeypatch.chdir(VERSION_1.parent)
    assert d2l.predict(VERSION_1, [5.1, None, 1.4, 0.2], save=False).labels == ["setosa"]
    assert d2l.evaluate("counts-run", "counts.csv", save=False).shared_rows == 48
    unchecked = d2l.evaluate(VERSION_1, ([[5.1, 3.5, 1.4, 0.2]], ["setosa"]), save=False)
    assert unchecked.shared_rows is None and "not checked" in str(unchecked)


def test_a_version_2_run_opens_whole(monkeypatch):
    monkeypatch.chdir(VERSION_1.parents[1] / "v2")
    run, expected = d2l.load("mixed-run"), json.loads(Path("mixed-run/expected.json").read_text())
    saved = json.loads(Path("mixed-run/metrics.json").read_text())
    del saved["format_version"]
    assert saved.items() <= run.as_dict().items()
    assert d2l.evaluate(run, save=False).accuracy == run.history[-1]["test_acc"]
    assert d2l.evaluate(run, "mixed.csv", save=False).shared_rows == expected["shared_rows"]
    assert d2l.predict(run, "mixed.csv", save=False).probabilities == approx(
        np.array(expected["probabilities"]), abs=2e-6
    )


def test_a_run_that_version_2_misread_says_so(monkeypatch, caplog):
    monkeypatch.chdir(VERSION_1.parents[1] / "v2")
    with pytest.raises(d2l.InputError, match="misread it.*train it again"):
        d2l.evaluate("salaries-run", save=False)
    assert d2l.predict("salaries-run", "salaries.csv", save=False).X[0, 0] == 102_000
    assert "'102,000' is read as 102000. The release that saved this run misread" in caplog.text
    caplog.clear()
    d2l.predict("orders-run", "orders.csv", save=False)
    assert not caplog.text


def test_a_newer_or_damaged_run_is_refused():
    shutil.copytree(VERSION_1, "run")
    torch.save(torch.load("run/model.pt") | {"format_version": 99}, "run/model.pt")
    with pytest.raises(d2l.InputError, match="version 99"):
        d2l.load("run")
    Path("run/model.pt").write_bytes((VERSION_1 / "model.pt").read_bytes()[:500])
    with pytest.raises(d2l.InputError, match="damaged"):
        d2l.load("run")


def test_zeroed_weights_are_noticed(sample_run):
    shutil.copytree(sample_run.folder, "run")
    content = bytearray(Path("run/model.pt").read_bytes())
    content[8192:12288] = bytes(4096)
    Path("run/model.pt").write_bytes(content)
    with pytest.raises(d2l.InputError, match="damaged"):
        d2l.load("run")


def test_a_run_gives_a_plain_linear_layer(sample_run, sample):
    flowers = datasets.load_iris().data
    for run, raw, X in (
        (sample_run, sample.test.X, sample.test.X / 255),
        (d2l.load(VERSION_1), flowers, flowers),
    ):
        layer = run.linear()
        assert type(layer) is nn.Linear
        torch.testing.assert_close(
            layer(torch.tensor(X).flatten(1).float()), run.logits(raw), atol=2e-5, rtol=0
        )


def epochs(folder):
    return len(d2l.load(folder).history)


def test_a_name_means_the_newest_run_and_the_earlier_ones_are_kept(caplog):
    d2l.train("sample", epochs=1, out="out")
    Path("out/notes.txt").write_text("mine")
    d2l.compare("sample", epochs=2, out="out")
    d2l.evaluate("out", out="out")
    assert epochs("out") == 2
    d2l.train("sample", epochs=3, out="out")
    earlier = sorted(Path("out").glob("earlier-*"))
    assert [epochs("out"), *map(epochs, earlier)] == [3, 1, 2]
    assert all(f"now in {folder}\n" in caplog.text for folder in earlier)
    files = {path.name for path in Path("out").iterdir() if path.is_file()}
    assert files == {"metrics.json", "model.pt", "curves.png", "notes.txt"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_does_not_hold_the_name(python):
    call = "train('sample', out='out', progress=lambda *_: os.kill(os.getpid(), 9))"
    killed = python("-c", f"import d2l_softmax, os; d2l_softmax.{call}")
    assert killed.returncode == -9 and not Path("out").exists()
    Path("out").mkdir()
    Path("out/.in-use").touch()  # as version 1 left it
    assert d2l.train("sample", epochs=2, out="out").folder == Path("out")


def test_another_programs_files_are_never_moved():
    Path("out").mkdir()
    theirs = {"metrics.json": '{"history": []}', "model.pt": "weights"}
    for name, text in theirs.items():
        Path("out", name).write_text(text)
    for n in 1, 2:
        d2l.train("sample", epochs=n, out="out")
    assert epochs("out") == 2 and {name: Path("out", name).read_text() for name in theirs} == theirs


def test_a_name_that_version_1_reused_means_the_newest_run():
    shutil.copytree(VERSION_1, "out")
    shutil.copytree(VERSION_1.with_name("counts-run"), "out/20260101-120000-scratch")
    assert [epochs("out"), epochs("out/model.pt")] == [3, 10]


def test_runs_saved_at_once_are_all_kept():
    runs = [d2l.train("sample", epochs=n, save=False) for n in (1, 2, 3)]
    for run in runs:
        run.figures = dict
    with ThreadPoolExecutor() as pool:
        list(pool.map(Destination("out", "scratch").save, runs))
    assert sorted(map(epochs, ["out", *Path("out").glob("earlier-*")])) == [1, 2, 3]


def test_numbers_are_saved_before_plotting(monkeypatch):
    monkeypatch.setattr(plots, "curves", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        d2l.train("sample", epochs=1, out="out")
    assert len(d2l.load("out").history) == 1


def test_evaluate_matches_scikit_learn(sample_run, sample):
    result = d2l.evaluate(sample_run.folder, out="out")
    assert result.accuracy == sample_run.history[-1]["test_acc"]
    pair = sample.test.y, result.predicted
    assert np.array_equal(result.confusion, metrics.confusion_matrix(*pair))
    for name, score in ("precision", metrics.precision_score), ("recall", metrics.recall_score):
        assert [row[name] for row in result.per_class()] == approx(score(*pair, average=None))
    assert result.mistakes()[0]["probability"] == result.confidence[pair[0] != pair[1]].max()
    assert Path("out/confusion.png").exists() and Path("out/mistakes.png").exists()
    assert (
        d2l.evaluate(sample_run, (sample.test.X, sample.test.y), save=False).accuracy
        == result.accuracy
    )


def test_evaluate_finds_the_held_out_rows_unless_the_file_has_changed(iris):
    run = d2l.train(iris, seed=5, epochs=3, out="run")
    assert np.array_equal(d2l.evaluate("run", save=False).split.X, run.test.X)
    for mistake in d2l.evaluate("run", save=False).mistakes():
        row = int(mistake["input"].removeprefix("row "))
        assert iris.read_text().splitlines()[row].endswith(mistake["label"])
    iris.write_text(iris.read_text() + "5,3,1,0.2,setosa\n")
    with pytest.raises(d2l.InputError, match="has changed"):
        d2l.evaluate("run")


@pytest.mark.parametrize(
    "text",
    [
        "name,Petal Width,petal length,sepal width,sepal length\n"
        "a,0.2,1.4,3.5,5.1\nb,2.3,6.9,2.6,7.7\n",
        "5.1,3.5,1.4,0.2\n7.7,2.6,6.9,2.3\n",
        "sepal length,sepal width,petal length,petal width,species\n"
        "5.1,3.5,1.4,0.2,\n7.7,2.6,6.9,2.3,?\n",
    ],
)
def test_predict_rows(text):
    Path("rows.csv").write_text(text)
    result = d2l.predict(VERSION_1, "rows.csv", [5.1, 3.5, 1.4, 0.2], save=False)
    assert result.labels == ["setosa", "virginica", "setosa"]
    assert result.probabilities.sum(1) == approx(1)


def test_only_cross_entropy_gives_probabilities(iris):
    result = d2l.predict(d2l.train(iris, loss="hinge", save=False), iris, save=False)
    assert result.predictions[0] == {
        "input": f"{iris} row 1",
        "label": "setosa",
        "probabilities": None,
    }
    assert result.to_csv().startswith("input,label\n")


def on_a_page(image, random, page=255):
    size = random.randint(150, 300)
    item = Image.fromarray(((255 - image) * (page / 255)).astype(np.uint8)).resize((size, size))
    sheet = Image.new("L", (480, 360), page)
    sheet.paste(item, (random.randint(480 - size), random.randint(360 - size)))
    return sheet.convert("RGB")


def test_photos_score_like_the_originals(sample_run, sample):
    X, y, random = sample.test.X[:200], sample.test.y[:200], np.random.RandomState(0)
    for i, image in enumerate(X):
        on_a_page(image[0], random, 255 if i % 2 else 190).save(f"{i}.jpg", quality=90)
    labels = np.array(sample_run.classes)[y]
    accuracy = [
        np.mean(d2l.predict(sample_run, source, save=False).labels == labels) for source in (X, ".")
    ]
    assert accuracy[1] > accuracy[0] - 0.05


def test_images_in_the_training_form_are_left_alone(sample_run, sample):
    for image in sample.train.X[:, 0]:
        assert np.array_equal(photos.fit(Image.fromarray(image), sample_run.encoder.images), image)


def test_orientation_transparency_and_depth(sample_run, sample):
    page = on_a_page(sample.test.X[0, 0], np.random.RandomState(0))
    page.save("plain.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    page.rotate(90, expand=True).save("turned.png", exif=exif)
    for colour in "black", "white":
        clear = Image.new("RGBA", page.size, colour)
        clear.putalpha(ImageOps.invert(page.convert("L")))
        clear.save(f"{colour}.png")
    Image.fromarray(np.asarray(page.convert("L"), np.uint16) * 257).save("deep.png")
    X = d2l.predict(sample_run, ".", save=False).X
    assert len(X) == 5 and np.ptp(X, axis=0).max() <= 2 and X.max() == 255


def test_digits_are_framed_by_mass_as_mnist_frames_them():
    X = np.zeros((4, 1, 28, 28), np.uint8)
    X[:, :, 4:24, 12:16] = 255
    schema = ImageEncoder((1, 28, 28), framing=photos.learn_framing(X))
    page = np.full((300, 300), 255, np.uint8)
    page[20:50, 20:120] = page[20:120, 20:50] = 0  # top-heavy
    seen = np.asarray(photos.fit(Image.fromarray(page), schema), float)
    assert seen.any(1).sum() == 20 and seen.sum(1) @ np.arange(28) / seen.sum() == approx(
        14, abs=0.6
    )


def test_users_text_stays_text(sample):
    names = np.array(["=SUM(A1)", "$x^$ <b>", "_a\x1b[2J", "-1"])
    X, y = sample.test.X[:80], names[sample.test.y[:80] % 4]
    run = d2l.train((X, y), epochs=1, save=False)
    result, scored = d2l.predict(run, X, out="out"), d2l.evaluate(run, out="out")
    labels = {row["label"] for row in csv.DictReader(io.StringIO(result.to_csv()))}
    assert "'=SUM(A1)" in labels and "-1" in labels
    assert "\x1b" not in str(scored) and "<b>" not in scored._repr_html_()
    assert r"\$x^\$ <b>" in [tick.get_text() for tick in scored.figure().axes[0].get_xticklabels()]


# For each figure: how many of its axes show data, and words that it must have.
FIGURES = {
    "curves": (2, "accuracy"),
    "steps": (1, "step"),
    "templates": (10, "ankle boot"),
    "predictions": (24, "true: "),
    "mistakes": (24, "✗"),
    "confusion": (1, "predicted class"),
    "calibration": (2, "share of right answers"),
    "samples": (30, "sneaker"),
    "softmax": (3, "temperature"),
    "losses": (2, "huber"),
    "regularisation": (2, "weight decay"),
}


@pytest.mark.parametrize("figure", [name for name in plotting.FIGURES if name != "sweep"])
def test_every_figure_shows_its_data(sample_run, figure):
    drawn = d2l.plot(sample_run.folder, figure=figure, out="a.png")
    count, words = FIGURES[figure]

    def varies(ax):
        values = [line.get_ydata() for line in ax.lines] + [each.get_array() for each in ax.images]
        values.append(
            [
                patch.get_height()
                for bars in ax.containers[:1]
                for patch in bars
                if hasattr(patch, "get_height")
            ]
        )
        return any(len(each) and np.ptp(np.asarray(each, float)) > 0 for each in values)

    assert sum(map(varies, drawn.axes)) >= count and Path("a.png").exists()
    assert any(words in text.get_text().lower() for text in drawn.findobj(Text))


def test_classes_that_no_font_can_show_are_numbered(sample, caplog, recwarn):
    names = np.array(["\U00013000", "\U00013001"])  # hieroglyphs
    X, y = sample.test.X[:60], names[sample.test.y[:60] % 2]
    run = d2l.train((X, y), epochs=1, save=False)
    figures = [d2l.plot(run, figure=name) for name in ("confusion", "templates", "predictions")]
    for figure in *figures, d2l.predict(run, X).figure():
        texts = " ".join(text.get_text() for text in figure.findobj(Text))
        assert "class 1" in texts and names[0] not in texts
    assert caplog.text.count(f"class 1 is {names[0]}") == 1 and not recwarn.list


def test_saved_results_are_redrawn_and_overlaid(sample_run):
    options = dict(data="sample", epochs=2)
    for result, figure in (d2l.compare(**options), "curves"), (d2l.sweep(**options), "sweep"):
        again = d2l.plot(result.folder, figure=figure)
        assert again.path.read_bytes() == (result.folder / f"{figure}.png").read_bytes()
    loss_panel = d2l.plot(sample_run, result.folder, save=False).axes[0]
    assert list(loss_panel.lines[0].get_ydata()) == [
        row["train_loss"] for row in sample_run.history
    ]
    assert len(loss_panel.lines) == 5
