"""What each column of a table becomes, and which rows are examples."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest
import torch
from pytest import approx

import d2l_softmax as d2l
from d2l_softmax.data import dataset
from d2l_softmax.data.splits import Split

N = 200
RANDOM = np.random.RandomState(0)
NOISE = RANDOM.uniform(1, 30, N).round(1)
SCORE = RANDOM.randint(20, 90, N)
PASSED = np.where(SCORE > 55, "pass", "fail")
MARKS = pandas.DataFrame({"name": [f"S{i}" for i in range(N)], "score": SCORE, "noise": NOISE})
MARKS["label"] = 1 * (SCORE > 55)


def table(name="t.csv", **columns):
    pandas.DataFrame(columns).to_csv(name, index=False)
    return name


def accuracy(source, **options):
    return d2l.train(source, save=False, **options).history[-1]["test_acc"]


def contents(data):
    return [part.tolist() for split in (data.train, data.test) for part in (split.X, split.y)]


def test_grouped_salaries_train_and_predict_as_plain_ones_do():
    pay = 500 * RANDOM.randint(40, 240, N)
    label = np.where(pay > 70_000, "high", "low")
    plain = table("plain.csv", salary=pay, noise=NOISE, label=label)
    grouped = table(salary=[f"{value:,}" for value in pay], noise=NOISE, label=label)
    assert contents(dataset.load(grouped)) == contents(dataset.load(plain))
    assert contents(dataset.load(pandas.read_csv(grouped))) == contents(dataset.load(plain))
    new = table("new.csv", id=["001", "002"], salary=["90,000", "90,500"], noise=3.5)
    result = d2l.predict(d2l.train(plain, save=False), new, save=False)
    assert result.labels == ["high", "high"] and result.ids == {"id": ["001", "002"]}


def test_ids_stay_as_written_however_few_are_padded():
    run = d2l.train(table(score=SCORE, label=PASSED), epochs=1, save=False)
    for ids in [f"{i:03}" for i in range(1, 400)], ["1.10", "1.1"], [str(2**60 + 1), "7"]:
        result = d2l.predict(run, table("new.csv", id=ids, score=50.5), save=False)
        assert result.ids == {"id": ids}


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", None])
@pytest.mark.parametrize("span", [40, 4000])
def test_dates_are_learnt_from(form, span):
    day = np.random.RandomState(0).randint(span, size=N)
    when = pandas.Timestamp("2021-01-01") + pandas.to_timedelta(day, "D")
    columns = dict(hired=when.strftime(form) if form else when, label=day > span / 2)
    assert accuracy(table(**columns) if form else pandas.DataFrame(columns)) > 0.9


def test_coded_categories(run):
    region = RANDOM.randint(1, 7, N)
    frame = pandas.DataFrame({"region": region, "noise": NOISE, "label": np.isin(region, (1, 4))})
    assert accuracy(frame) < 0.9 < accuracy(frame.astype({"region": "category"}))
    result = json.loads(run(f"train --data {table(**frame)} --categorical region --json")[1])
    assert result["history"][-1]["test_acc"] == 1 and result["summary"]["encoded"] == {"region": 6}
    assert d2l.predict(result["folder"], np.array([[4, 9.0], [3, 9]]), save=False).labels == [
        "True",
        "False",
    ]


@pytest.mark.parametrize(
    "name, codes", [("area", ["02134", "94110"]), ("Zip Code", ["60601", "94110"])]
)
def test_a_zip_code_is_no_quantity(name, codes):
    run = d2l.train(table(**{name: codes * 100}, label=PASSED), epochs=1, save=False)
    assert run.schema.features() == [f"{name} = {code}" for code in codes]
    as_a_number = pandas.DataFrame({name: [int(codes[0])]})
    assert d2l.predict(run, as_a_number, save=False).notes["unseen"] == {}


@pytest.mark.parametrize(
    "labels, classes, merged",
    [
        (["3.1", "3.10", "3.9"], ["3.1", "3.10", "3.9"], {}),
        (["3.0", "3.10"], ["3.0", "3.10"], {}),
        (["1", "1", "1.0", "2"], ["1", "2"], {"1.0": "1"}),
        (["1.0", "2.0"], ["1", "2"], {}),
        (["1,000", "1"], ["1", "1,000"], {}),
        (["007", "12"], ["007", "12"], {}),
        (["NA", "EU", "APAC"], ["APAC", "EU", "NA"], {}),
        (["NA", "YES", "NO"], ["NO", "YES"], {}),
        (["NA", "cat", "dog"], ["cat", "dog"], {}),
    ],
    ids=str,
)
def test_labels_stay_as_written(labels, classes, merged):
    run = d2l.train(table(a=NOISE, label=np.resize(labels, N), b=SCORE), epochs=1, out="run")
    assert (run.classes, run.summary["merged"]) == (classes, merged)
    assert np.array_equal(d2l.evaluate("run", save=False).split.y, run.test.y)


def test_merged_categories_and_left_out_columns_are_said_with_the_true_reason():
    columns = dict(
        sex=np.resize(["male", "Male ", "male", "female"], N),
        who=[f"Ann {k} Lee" for k in range(N)],
        post=[f"{k:05}" for k in RANDOM.randint(3000, size=N)],
        dose=[f"{k} to {k + 1}" if k % 4 == 0 else k / 8 for k in range(N)],
    )
    summary = d2l.train(table(**columns, label=PASSED), epochs=1, save=False).summary
    assert summary["merged_categories"] == {"sex": "'Male' as 'male'"}
    assert summary["dropped"]["who"] == "names or free text"
    assert summary["dropped"]["post"] == "codes, most of them rare"
    assert summary["dropped"]["dose"].startswith("numbers mixed with text such as")


def test_columns_of_one_name_are_told_apart_by_their_order():
    frame = pandas.DataFrame({"a": NOISE, "b": SCORE, "label": PASSED})
    frame.to_csv("t.csv", header=["Other", "Other", "label"], index=False)
    run = d2l.train("t.csv", epochs=1, save=False)
    assert run.schema.features() == ["Other (column 1)", "Other (column 2)"]
    Path("new.csv").write_text("Other,Other\n1,2\n")
    assert d2l.predict(run, "new.csv", save=False).X.tolist() == [[1, 2]]
    Path("new.csv").write_text("id,Other,Other,Other\n1,2,3,4\n")
    with pytest.raises(d2l.InputError, match="two columns are named 'Other'"):
        d2l.predict(run, "new.csv", save=False)


@pytest.mark.parametrize("header", [True, False])
def test_counts_are_not_clipped_as_pixels(header):
    counts = RANDOM.poisson(RANDOM.uniform(20, 150, 256), (N, 256))
    counts[:, 5] = 256 + SCORE
    frame = pandas.DataFrame(counts).add_prefix("gene").assign(label=PASSED)
    frame.to_csv("t.csv", header=header, index=False)
    data = dataset.load("t.csv", "t.csv")
    assert not data.encoder.pixels and np.array_equal(data.train.X, counts)


def test_named_counts_are_no_pixels_even_within_their_range():
    frame = pandas.DataFrame(RANDOM.randint(256, size=(N, 256))).add_prefix("gene")
    assert not dataset.load(frame.assign(label=PASSED)).encoder.pixels


@pytest.mark.parametrize("rows", [50, 500, 50_000])
def test_rounding_is_no_signal_at_any_number_of_rows(rows):
    random = np.random.RandomState(rows)
    X = random.randn(rows + 100, 2)
    y = X[:, 0] > 0
    X[:, 1] = np.r_[np.where(y[:rows], 0.3, 0.1 + 0.2), [0.32] * 100]
    run = d2l.train((X[:rows], y[:rows]), test_data=(X[rows:], y[rows:]), epochs=2, save=False)
    assert run.scaling.scale[1] == np.inf and run.history[-1]["test_loss"] < 1


TEXT = MARKS.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = TEXT.splitlines(keepends=True)
SUMS = f"{SCORE.sum()},{NOISE.sum():.1f},{MARKS.label.sum()}\n"
NOT_EXAMPLES = {
    "a total": (f"{TEXT}Total,{SUMS}", {"line 202": "a summary of the others"}),
    "a total with no word": (f"{TEXT},{SUMS}", {"line 202": "a summary of the others"}),
    "an average on top": (
        HEADER + "Average,55.1,15.2,0.5\n" + "".join(LINES),
        {"line 2": "a summary of the others"},
    ),
    "a note": (f"{TEXT}\nSource: the school's own records\n", {"line 203": "a note"}),
    "two headers": (
        HEADER + "Text,Points,Amount,Response\n" + "".join(LINES),
        {"line 2": "a second header"},
    ),
    "two blocks": (
        f"North,,,\n{HEADER}{''.join(LINES[:90])},,,\nSouth,,,\n{HEADER}{''.join(LINES[90:])}",
        {"line 95": "the header again"},
    ),
}


@pytest.mark.parametrize("text, skipped", NOT_EXAMPLES.values(), ids=NOT_EXAMPLES)
def test_rows_that_are_not_examples_are_skipped_and_said(text, skipped):
    Path("t.csv").write_text(text)
    data = dataset.load("t.csv")
    assert contents(data) == contents(dataset.load(MARKS))
    assert data.notes["not_examples"] == skipped


@pytest.mark.parametrize("above, label", [("X1,X2,X3,Y\n", "label"), ("Column,1,2,3\n", None)])
def test_a_row_that_numbers_the_columns_is_not_the_header(above, label):
    Path("t.csv").write_text(above + TEXT)
    assert contents(dataset.load("t.csv", label=label)) == contents(dataset.load(MARKS))


def test_every_row_of_a_short_file_is_predicted():
    columns = {name: RANDOM.permutation(NOISE) for name in "abcd"}
    run = d2l.train(table(**columns, label=PASSED), epochs=1, save=False)
    Path("new.csv").write_text("5.1,,,\n5.1,3.5,1.4,0.2\n6.1,3.5,1.4,0.2\n")
    assert d2l.predict(run, "new.csv", save=False).X[:, 0].tolist() == [5.1, 5.1, 6.1]


def test_a_workbook_is_read_as_it_shows():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["a", "zone", "label"])
    for i in range(N):
        sheet.append([NOISE[i], 2134 + i % 2, None if i % 10 else "pq"[i // 10 % 2]])
        sheet.cell(i + 2, 2).number_format = "00000"
    for row in range(2, N + 2, 10):
        sheet.merge_cells(f"C{row}:C{row + 9}")
    sheet["XFD1048576"].number_format = "0%"  # a stray style, as selecting everything leaves
    hidden = book.create_sheet("old", 0)
    hidden.sheet_state, book.active = "hidden", 1
    for i in range(3 * N):
        hidden.append([i, i, "xy"[i % 2]])
    book.save("t.xlsx")
    data = dataset.load("t.xlsx")
    assert len(data.train) + len(data.test) == N and data.encoder.classes == ["p", "q"]
    assert data.encoder.features() == ["a", "zone = 02134", "zone = 02135"]


def towns(rows, columns):
    random = np.random.RandomState(0)
    frame = pandas.DataFrame(random.randint(150, size=(rows, columns))).add_prefix("town")
    return frame.astype("category").assign(size=random.randn(rows), label=np.arange(rows) % 3)


def test_one_hot_batches_are_the_scaled_wide_rows(device):
    frame = towns(400, 3)
    run = d2l.train(frame, epochs=2, dtype="float64", device=device, save=False)
    split = run.test
    wide = split.one_hot.widen(split.X)
    assert wide[:, :-1].sum(1).min() < 3  # some are unseen
    torch.testing.assert_close(run.logits(split.X, device), run.linear()(torch.tensor(wide)))
    assert np.array_equal(split.hashes(False), Split(wide, split.y).hashes(False))
    assert split.fingerprint() == Split(wide, split.y).fingerprint()
    train = dataset.load(frame).train
    assert run.scaling.mean.numpy() == approx(train.one_hot.widen(train.X).mean(0))


def test_wide_rows_are_never_all_in_memory():
    frame = towns(20_000, 10)
    tracemalloc.start()
    run = d2l.train(frame, epochs=1, weight_decay=0, save=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.weight.shape == (3, 1501) and peak < 8 * 20_000 * 1501 / 4
