"""Pictures as they come: their units, their folders, blank ones, and rows shared with training."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter
from pytest import approx
from torchvision.transforms.functional import to_tensor
from writers import WRITERS

import d2l_softmax as d2l
from d2l_softmax.data import dataset


def bars(count):
    X = np.zeros((count, 28, 28), np.float32)
    X[::2, 10:18], X[1::2, :, 10:18] = 1, 1
    return X, np.arange(count) % 2


@pytest.mark.parametrize("where", ["x_train", "x_test"])
@pytest.mark.parametrize("value, same", [(1.001, 1), (1.2, 1), (-0.001, 0)])
def test_one_value_just_outside_the_range_changes_nothing(where, value, same):
    def load(pixel):
        arrays = dict(zip(["x_train", "y_train", "x_test", "y_test"], [*bars(40), *bars(10)]))
        arrays[where][-1, 0, 0] = pixel
        np.savez("t.npz", **arrays)
        return dataset.load("t.npz")

    odd, plain = load(value), load(same)
    assert odd.encoder == plain.encoder and odd.encoder.pixels
    assert np.array_equal(odd.train.X, plain.train.X) and np.array_equal(odd.test.X, plain.test.X)


def test_truly_ambiguous_pixels_are_refused(sample_run, sample):
    X = sample.test.X[:5] / 255
    X[3, 0, 0, 0] = 200
    with pytest.raises(d2l.InputError, match="row 4.*0 to 255 or 0 to 1"):
        d2l.predict(sample_run, X, save=False)
    with pytest.raises(d2l.InputError, match="all 0 or 1"):
        d2l.predict(sample_run, (sample.test.X[:5] > 99).astype(np.uint8), save=False)


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.integers(0, 999), st.sampled_from([1, 0.3, 1 / 255, 1.001 / 255])),
        min_size=1,
        max_size=4,
    )
)
def test_an_image_is_read_alike_alone_among_others_and_by_a_saved_run(sample_run, sample, picks):
    X = np.array([sample.test.X[i] * factor for i, factor in picks])
    together = d2l.predict(sample_run, X, save=False)
    alone = d2l.predict(sample_run.folder, *X, save=False)
    assert alone.labels == together.labels and approx(together.X, abs=0.02) == alone.X
    assert alone.probabilities == approx(together.probabilities, abs=1e-4, nan_ok=True)
    assert together.X.max((1, 2, 3)).min() > 60


def write(*patterns, count=12):
    for i, image in enumerate(bars(count)[0]):
        for pattern in patterns:
            name, vehicle = ("flat", "upright")[i % 2], ("bus", "car", "train")[i % 3]
            path = Path("set", pattern.format(name, vehicle=vehicle), f"{i}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((image * (200 + i)).astype(np.uint8)).save(path)


@pytest.mark.parametrize(
    "patterns, test_rows",
    [
        (["my_train/my_train/{}", "my_test/my_test/{}"], 12),
        (["TrainImages/{}", "TestImages"], 2),
        (["train/{}", "test/unknown"], 2),
        (["train/{}", "test", "val/{}"], 12),
        (["train/{}", "samples"], 2),
        (["{}/train", "{}/test"], 5),
    ],
    ids=str,
)
def test_classes_are_found_at_the_right_level(patterns, test_rows):
    write(*patterns)
    run = d2l.train("set", epochs=1, out="run")
    assert run.classes == ["flat", "upright"] and len(run.test) == test_rows
    assert np.array_equal(d2l.evaluate("run", save=False).split.X, run.test.X)


@pytest.mark.parametrize(
    "name, entry", [("labels.csv", "{}.png"), ("train.csv", "{}"), ("all.csv", "train/{}.png")]
)
def test_a_table_labels_flat_folders(name, entry):
    write("train", "test")
    with pytest.raises(d2l.InputError, match="one subfolder a class"):
        dataset.load("set")
    rows = [f"{entry.format(i)},{('flat', 'upright')[i % 2]}" for i in range(12)]
    Path("set", name).write_text("\n".join(["file,label", *rows]) + "\n")
    data = dataset.load("set")
    assert data.encoder.classes == ["flat", "upright"] and (len(data.train), len(data.test)) == (
        10,
        2,
    )
    assert np.array_equal(data.train.y, data.train.X[:, 0, 0, 12] > 0)


def test_a_train_among_vehicles_is_a_class():
    write("{vehicle}/{}")
    assert dataset.load("set").encoder.classes == ["bus", "car", "train"]


def test_links_are_followed_once():
    write("{vehicle}/{}")
    Path("set/car/flat").rename("elsewhere")
    with contextlib.suppress(OSError):
        Path("set/car/flat").symlink_to(Path("elsewhere").resolve())
        Path("set/car/loop").symlink_to(Path("set").resolve())
    if not Path("set/car/loop").exists():
        pytest.skip("makes no links: Windows asks for a privilege, and Wine 8 ignores the call")
    data = dataset.load("set")
    assert len(data.train) + len(data.test) == 12


@pytest.mark.parametrize("shade", [215, 160, 40])
@pytest.mark.parametrize("blur", [0, 4])
def test_a_soft_edge_is_framed_as_a_sharp_one(sample_run, shade, blur):
    cutout = Image.new("RGBA", (200, 200))
    outline = [(68, 15), (132, 15), (136, 185), (110, 185), (100, 70), (90, 185), (64, 185)]
    ImageDraw.Draw(cutout).polygon(outline, fill=(shade, shade, shade, 255))
    cutout = cutout.filter(ImageFilter.GaussianBlur(blur))
    opaque = Image.alpha_composite(Image.new("RGBA", cutout.size, "black"), cutout).convert("RGB")
    assert d2l.predict(sample_run, cutout, opaque, save=False).labels == ["trouser"] * 2


def test_a_blank_picture_gets_no_label_and_the_reason(sample_run, sample, run):
    down, across = np.mgrid[-1:1:200j, -1:1:200j]
    page = 240 - 12 * (down**2 + across**2) + 2 * np.random.RandomState(0).randn(200, 200)
    Image.fromarray(page.astype(np.uint8)).save("1.png")
    Image.new("RGB", (200, 200), "white").save("2.png")
    Image.fromarray(sample.test.X[0, 0]).save("3.png")
    rows = json.loads(run(f"predict {sample_run.folder} . --json --out ../out")[1])["predictions"]
    assert [row["label"] for row in rows] == [None, None, "ankle boot"]
    assert "blank" in rows[0]["reason"] and rows[0]["probabilities"] is None
    colour = d2l.train((sample.test.X.repeat(3, 1), sample.test.y), epochs=1, save=False)
    assert d2l.predict(colour, ".", save=False).labels[:2] == [None, None]


def test_plain_colours_are_not_blank_to_a_model_of_them():
    X = (
        (200 * np.eye(3, dtype=np.uint8))[np.arange(30) % 3, :, None, None]
        .repeat(8, 2)
        .repeat(8, 3)
    )
    run = d2l.train((X, np.array(["red", "green", "blue"] * 10)), epochs=20, save=False)
    assert d2l.predict(run, Image.new("RGB", (9, 9), "blue"), save=False).labels == ["blue"]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_training_rows_are_found_by_content_in_any_format(pictures, write):
    X, y = pictures
    run = d2l.train((X[::2], y[::2]), test_data=(X[:6], y[:6]), epochs=1, out="run")
    assert run.summary["shared"] == 3 and "3 are training rows" in str(run)
    result = d2l.evaluate("run", write(X, y), save=False)
    assert result.as_dict()["shared_rows"] == 30 and "30 are training rows" in str(result)
    assert result.unshared_accuracy == (result.predicted == y)[1::2].mean()


def test_a_named_sets_training_rows_are_found_too(sample_run, sample):
    rows = sample.train.X[:7], sample.train.y[:7]
    assert d2l.evaluate(sample_run.folder, rows, save=False).shared_rows == 7
    assert "training rows" not in str(d2l.evaluate(sample_run.folder, save=False))


def test_many_classes_give_the_confusion_as_entries():
    X, y = np.random.RandomState(0).randn(6000, 3), np.arange(6000) % 1200
    result = d2l.evaluate(d2l.train((X, y), epochs=1, weight_decay=0, save=False), out="out")
    saved = json.loads(Path("out/evaluation.json").read_text())
    assert saved["confusion"] is None
    assert all(result.confusion[i, j] == n for i, j, n in saved["confusion_entries"][:5])
    assert sum(n for *_, n in saved["confusion_entries"]) == 1200


def stripes(path, convert=np.uint8, count=30):
    """Three classes, which differ in where a bright stripe lies."""
    random = np.random.RandomState(0)
    for i in range(count):
        pixels = random.uniform(20, 90, (15, 12)).round()
        pixels[5 * (i % 3) : 5 * (i % 3) + 4] += 165
        file = Path(path.format(i=i, k=i % 3))
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(convert(pixels)).save(file)
    return [f"{i}.png" for i in range(count)]


def test_label_reaches_a_folders_table():
    names = stripes("pets/images/{i}.png")
    columns = dict(file=names, breed=["pug", "husky", "collie"] * 10, category=["in", "out"] * 15)
    pandas.DataFrame(columns).to_csv("pets/labels.csv", index=False)
    assert dataset.load("pets").encoder.classes == ["in", "out"]
    run = d2l.train("pets", label="breed", epochs=2, out="run")
    assert run.classes == d2l.evaluate("run", save=False).classes == ["collie", "husky", "pug"]


def test_a_folders_table_may_have_a_column_for_each_class():
    flags = {f"c{k}": 1 * (np.arange(30) % 3 == k) for k in range(3)}
    pandas.DataFrame({"file": stripes("set/{i}.png")} | flags).to_csv(
        "set/classes.csv", index=False
    )
    data = dataset.load("set", "set")
    assert data.encoder.classes == list(flags) and data.train.y.tolist() == [0, 1, 2] * 10


@pytest.mark.parametrize(
    "convert",
    [
        lambda pixels: np.float32(pixels / 255),
        lambda pixels: np.float32(pixels * 1e-5),
        lambda pixels: np.float32(pixels * 30),
        lambda pixels: np.uint16(pixels * 4095 / 255),
        lambda pixels: np.uint16(pixels * 257),
    ],
    ids=["0 to 1", "tiny floats", "large floats", "12 bits", "16 bits"],
)
def test_deep_pictures_keep_their_contrast(convert):
    stripes("plain/c{k}/{i}.png")
    stripes("deep/c{k}/{i}.tif", convert)
    run = d2l.train("deep", epochs=1, out="run")
    assert np.array_equal(run.test.X, dataset.load("plain").test.X)
    dim = Image.fromarray(convert(np.full((15, 12), 40.0)))
    assert d2l.predict("run", dim, save=False).X.mean() == 40  # by the set's white, not its own


def test_a_few_unreadable_files_are_skipped_and_many_are_refused():
    stripes("set/c{k}/{i}.jpg")
    Path("set/c0/0.jpg").write_bytes(b"")
    Path("set/c1/1.jpg").write_bytes(Path("set/c1/1.jpg").read_bytes()[:-25])
    Path("set/c2/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    run = d2l.train("set", epochs=1, out="run")
    assert sum(run.summary["classes"].values()) == 28
    assert all(name in str(run) for name in ("0.jpg (cut off", "1.jpg (cut off", "phone.HEIC"))
    assert d2l.evaluate("run", save=False).accuracy == run.history[-1]["test_acc"]
    result = d2l.predict(run, "set/c0", save=False)
    assert len(result.labels) == 9 and "0.jpg (cut off" in str(result)
    for file in list(Path("set").glob("*/*.jpg")):
        file.with_suffix(".heic").write_bytes(b"\0\0\0\x18ftypheic")
        file.unlink()
    with pytest.raises(d2l.InputError, match="31 of 31 images.*export them as JPEG"):
        dataset.load("set")


def test_a_white_page_among_the_test_rows_is_found_again():
    write("{}", count=40)
    held = dataset.load("set").test.places[0]
    Image.fromarray(255 - np.asarray(Image.open(held))).save(held)
    run = d2l.train("set", epochs=1, out="run")
    assert np.array_equal(d2l.evaluate("run", save=False).split.X, run.test.X)


def test_linear_takes_colour_channel_by_channel():
    X = np.random.RandomState(0).randint(0, 256, (20, 5, 7, 3), np.uint8)
    run = d2l.train((X, np.arange(20) % 2), epochs=1, save=False)
    logits = run.linear()(to_tensor(Image.fromarray(X[0])).flatten())
    expected = d2l.predict(run, Image.fromarray(X[0]), save=False).probabilities[0]
    assert logits.softmax(0).tolist() == approx(expected, abs=1e-5)
