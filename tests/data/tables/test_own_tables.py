"""Tables as they come: ids, text and gaps, and scores that must not mislead."""

import csv
import io
import json

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import LogisticRegression

import d2l_softmax as d2l
from d2l_softmax.data import dataset

N = 300
RANDOM = np.random.RandomState(1)
Y, THIRDS = RANDOM.permutation(N) % 2, np.arange(N) // 100
KIND, SORTED_KIND = (
    np.array(["fern", "moss"], object)[Y],
    np.array(["fern", "moss", "reed"])[THIRDS],
)
A, B = RANDOM.randn(2, N).round(4)
SIGNAL = 4 * Y + A
SHORT = dict(epochs=30, save=False)


def table(name="t.csv", header=True, **columns):
    pandas.DataFrame(columns).to_csv(name, header=header, index=False)
    return name


def holes(values, rows, mark):
    return [mark if i in rows else value for i, value in enumerate(values)]


def accuracy(run):
    return run.history[-1]["test_acc"]


IDS = {
    "RowNumber": np.arange(1, N + 1),
    "ticket": np.arange(5001, 5001 + 3 * N, 3),
    "plant_id": np.arange(N) // 3,
    "visit": np.arange(N) // 5 + 101,
    "shuffled": RANDOM.permutation(N) + 7000,
    "code": [f"P{i}X" for i in range(N)],
    "remark": [f"seen on day {i // 1.5:.0f}" for i in range(N)],
}


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("form", ["file", "headerless", "DataFrame", "(X, y)"])
def test_an_id_is_dropped_and_named(name, form):
    frame = pandas.DataFrame({name: IDS[name], "a": A, "b": B, "label": SORTED_KIND})
    sources = {"DataFrame": frame, "(X, y)": (frame.iloc[:, :3], frame.label)}
    run = d2l.train(
        sources.get(form) or table(header=form == "file", **frame)
        if form != "DataFrame"
        else frame,
        **SHORT,
    )
    assert accuracy(run) < 0.5
    assert f"Dropped: {'column 1' if form == 'headerless' else name} (" in str(run)


def test_measurements_are_not_ids_and_keep_overrules():
    ages = np.sort(RANDOM.randint(18, 80, N))
    pay = RANDOM.randint(20_000, 200_000, N)
    source = table(age=ages, pay=pay, region_id=THIRDS, year=IDS["visit"], label=KIND)
    assert dataset.load(source).encoder.columns == ["age", "pay", "region_id"]
    assert dataset.load(source, keep="year", drop="Pay,3").encoder.columns == ["age", "year"]
    with pytest.raises(d2l.InputError, match="--drop wage matches no column"):
        dataset.load(source, drop=["wage"])


@pytest.mark.parametrize("copy", [Y, 7 - 3 * Y + A / 100, np.array(["f", "m"])[Y]], ids=range(3))
def test_a_column_that_gives_the_label_is_named(run, copy):
    table(a=SIGNAL / 4 + B, kind_code=copy, label=KIND)
    assert "add --drop kind_code\n" in run("train --data t.csv --epochs 2")[1]
    assert "alone" not in run("train --data t.csv --epochs 2 --drop kind_code")[1]


def test_the_summary_says_when_a_constant_answer_is_as_good():
    rare = np.array(["ok", "worn"])[1 * (RANDOM.permutation(200) < 16)]
    source = table(**{f"m{i}": RANDOM.randn(200) for i in range(40)}, label=rare)
    for result in (
        d2l.train(source, **SHORT),
        d2l.compare(source, **SHORT),
        d2l.sweep(source, **SHORT),
    ):
        assert "Label: label\nClasses, with their rows: ok (184), worn (16)" in str(result)
        assert "Always answering 'ok' scores 0.9250, so the model does no better" in str(result)


@pytest.mark.parametrize("track", ["scratch", "concise"])
def test_a_class_never_predicted_is_named_and_balance_finds_it(track):
    rare = 1 * (np.arange(2000) % 20 == 0)
    source = table(
        a=0.9 * rare + np.random.RandomState(0).randn(2000), label=np.array(["ok", "worn"])[rare]
    )
    plain, balanced = (
        d2l.train(source, track=track, balance=flag, **SHORT) for flag in (False, True)
    )
    assert "never predicts 'worn'" in str(plain) and "never predicts" not in str(balanced)
    assert d2l.evaluate(plain, save=False).balanced_accuracy == 0.5
    train = dataset.load(source).train
    weighted = LogisticRegression(class_weight="balanced").fit(train.X, train.y)
    layer = balanced.linear()
    assert [p.diff(dim=0).item() for p in layer.parameters()] == approx(
        [weighted.coef_.item(), weighted.intercept_.item()], abs=0.02
    )
    assert d2l.compare(source, balance=True, epochs=2, save=False).agree


@pytest.mark.parametrize("base, size", [(0, 1e-17), (0, 1e-9), (0.3, 1e-16), (5, 0)])
def test_a_feature_constant_to_rounding_stays_out(base, size):
    drift = base + size * B
    table("test.csv", a=SIGNAL, drift=holes(drift, range(4), 1e4), label=KIND)
    run = d2l.train(table(a=SIGNAL, drift=drift, label=KIND), test_data="test.csv", **SHORT)
    assert run.history[-1]["test_loss"] < 0.2


def test_a_feature_in_tiny_units_still_counts():
    assert accuracy(d2l.train(table(age=B, farads=SIGNAL * 1e-12, label=KIND), **SHORT)) > 0.9


@pytest.mark.parametrize(
    "columns, rivals",
    [
        (dict(Survived=Y, Class=THIRDS + 1, Age=SIGNAL), "'Survived' and column 'Class'"),
        (dict(bought=Y, Class=THIRDS + 1, Age=SIGNAL), "'bought' and column 'Class'"),
        (dict(site=SORTED_KIND, a=SIGNAL, sold=Y), "'site' and column 'sold'"),
    ],
)
def test_the_label_is_not_guessed_between_two(columns, rivals):
    with pytest.raises(d2l.InputError, match=f"{rivals} could each be the label.*--label"):
        dataset.load(table(**columns))


def test_a_headerless_label_is_found_past_an_id_and_named_by_the_files_numbering():
    rare = 1 * (np.arange(N) % 12 == 0)
    for id, middle in (IDS["visit"], B), (IDS["RowNumber"], THIRDS + 2):
        run = d2l.train(
            table(header=False, id=id, a=SIGNAL, b=middle, label=rare), epochs=1, save=False
        )
        assert run.classes == ["0", "1"] and "Label: column 4\n" in str(run)


def test_a_one_row_class_is_named():
    labels = holes(np.array(["no", "yes"])[Y], {3}, "ys")
    assert "Only one row has the class 'ys'" in str(
        d2l.train(table(a=SIGNAL, label=labels), **SHORT)
    )


def test_genotypes_keep_their_case_and_words_do_not():
    genes = np.array(["AABb", "AaBb", "aabb"])[THIRDS]
    assert dataset.load(table(a=A, label=genes)).encoder.classes == ["AABb", "AaBb", "aabb"]
    run = d2l.train(table(a=A, label=holes(KIND, {1, 2}, "Fern")), epochs=1, save=False)
    assert run.classes == ["fern", "moss"] and "Spellings merged: 'Fern' as 'fern'" in str(run)


def test_single_quotes_and_full_stops_are_not_part_of_a_class():
    data = dataset.load(
        table(a=A, label="'" + KIND + "'"), table("test.csv", a=A, label=KIND + ".")
    )
    assert data.encoder.classes == ["fern", "moss"] and np.array_equal(data.test.y, Y)


def test_named_flags_are_no_image():
    flags = {f"has_{i}": RANDOM.randint(2, size=N) for i in range(256)}
    schema = dataset.load(table(**flags, label=KIND)).encoder
    assert (schema.pixels, schema.shape) == (False, (256,))


SOIL = np.array(["clay", "peat"])[Y]
GAPPY = dict(
    a=holes(SIGNAL, {5}, ""), b=holes(B, {9}, "NA"), c=holes(B, {14}, "?"), d=holes(B, {20}, " ")
)


@pytest.mark.parametrize(
    "columns, options, least, said",
    [
        (dict(a=A, soil=SOIL, label=KIND), {}, 1, "categories: soil (2)"),
        (dict(soil=SOIL, light=SORTED_KIND, label=KIND), {}, 1, "soil (2), light (3)"),
        (
            dict(header=False, id=IDS["code"], a=SIGNAL, label=KIND),
            dict(label=3),
            0.9,
            "column 1 (an id)",
        ),
        (GAPPY | dict(label=KIND), {}, 0.9, "Gaps filled: a (1), b (1), c (1), d (1)"),
        (dict(a=SIGNAL, b=holes(B, range(20, 220), "?"), label=KIND), {}, 0.9, "filled: b (200)"),
        (dict(a=SIGNAL, b=B, label=holes(KIND, {7}, "")), {}, 0.9, "having no label: 1"),
    ],
    ids=range(6),
)
def test_ordinary_tables_train(columns, options, least, said):
    run = d2l.train(table(**columns), **options, **SHORT)
    assert accuracy(run) >= least and said in str(run)


def test_the_encoding_sees_no_held_out_row():
    frame = pandas.DataFrame(dict(a=holes(SIGNAL, {0}, None), soil=SOIL, label=KIND))
    before = dataset.load(frame, validation=0.2)
    held = np.r_[before.test.places, before.train.hold_out(0.2, 0)[1].places] - 1
    frame.loc[held, ["a", "soil"]] = 1e6, "sand"
    after = dataset.load(frame, validation=0.2)
    assert after.encoder == before.encoder
    assert after.encoder.table.categories == {1: ["clay", "peat"]}


def test_predictions_carry_ids_and_count_gaps_and_unseen_categories(run):
    d2l.train(table(a=SIGNAL, b=B, light=SORTED_KIND, label=KIND), epochs=30, out="run")
    table(
        "new.csv",
        plant_id=["007", "901", "912"],
        a=[0.1, 3.9, 4.2],
        b=[0.3, "", 0.5],
        light=["REED", "fern", "oak"],
    )
    rows = list(csv.DictReader(io.StringIO(run("predict run new.csv --csv")[1])))
    assert [(row["plant_id"], row["label"]) for row in rows] == [
        ("007", "fern"),
        ("901", "moss"),
        ("912", "moss"),
    ]
    result = json.loads(run("predict run new.csv --json")[1])
    assert result["notes"] == {"filled": {"b": 1}, "unseen": {"light": 1}}
    assert result["predictions"][0]["id"] == "007"
    assert d2l.predict("run", [4.0, None, "reed"], save=False).labels == ["moss"]


def test_a_headerless_run_predicts_with_or_without_its_id_and_label():
    columns = dict(id=IDS["code"], a=SIGNAL, soil=SOIL, label=KIND)
    run = d2l.train(table(header=False, **columns), **SHORT)
    for names in ["id", "a", "soil", "label"], ["id", "a", "soil"], ["a", "soil"]:
        new = table("new.csv", False, **{name: columns[name][:3] for name in names})
        result = d2l.predict(run, new, save=False)
        assert result.labels == list(KIND[:3])
        assert result.ids == ({"id": IDS["code"][:3]} if "id" in names else {})


def test_evaluate_gives_weights_by_feature_name():
    run = d2l.train(table(b=B, soil=SOIL, label=KIND), **SHORT)
    weights = d2l.evaluate(run, save=False).as_dict()["weights"]
    assert list(weights) == ["b", "soil = clay", "soil = peat"]
    assert weights["soil = peat"]["moss"] > 1 > abs(weights["b"]["moss"])
    logits = run.linear()(torch.tensor([[0.5, 0, 1]]))
    probabilities = d2l.predict(run, [0.5, "peat"], save=False).probabilities
    assert logits.softmax(1).detach().numpy() == approx(probabilities, abs=1e-6)


def test_default_training_comes_to_rest_at_the_optimum():
    random = np.random.RandomState(0)
    X = random.randn(1500, 16) @ random.randn(16, 16)
    y = (X @ random.randn(16, 26) / 4 + random.gumbel(size=(1500, 26))).argmax(1)
    run, train = d2l.train((X, y), save=False), dataset.load((X, y)).train
    assert np.ptp([row["test_acc"] for row in run.history[-5:]]) < 0.01
    Z = run.scaling(torch.tensor(train.X)).numpy()
    best = LogisticRegression(
        alpha=run.config["weight_decay"] * len(Z), tol=1e-8, max_iter=999
    ).fit(Z, train.y)
    assert np.abs(run.probabilities(run.logits(train.X)) - best.predict_proba(Z)).mean() < 2e-3


def test_a_text_column_with_very_many_values_stays_small():
    count = 30_000
    town = [f"t{k}" for k in np.where(np.arange(count) % 3, np.arange(count) % 5, np.arange(count))]
    data = dataset.load(
        table(town=town, word=[f"w{i // 3}" for i in range(count)], label=np.arange(count) % 2)
    )
    assert data.encoder.shape == (200,) and list(data.notes["dropped"]) == ["word"]


def test_notices_and_summaries_print_no_control_characters(run, caplog):
    name = "a\x9b2J.csv"  # the one-character form of ESC [, which Windows too allows in a name
    table(name, **{"\x1b[1m": IDS["code"], "a": SIGNAL, "label": KIND + "\x07"})
    status, out, err = run(f"train --data '{name}' --epochs 1")
    assert status == 0 and "held out" in caplog.text
    assert (out + err + "".join(caplog.messages)).replace("\n", "").isprintable()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    columns = dict(id=IDS["code"], a=holes(SIGNAL, {4}, None), kids=holes(THIRDS, range(30), "3+"))
    frame = pandas.DataFrame(columns | dict(soil=holes(SOIL, {8, 9}, None), wet=A > 0, label=KIND))
    return d2l.train(frame, epochs=5, out=tmp_path_factory.mktemp("mixed"))


ROWS = st.fixed_dictionaries(
    dict(
        a=st.none() | st.integers(0, 9) | st.floats(-9, 9),
        kids=st.sampled_from([0, 1, "2", "3+", 7, None]),
        soil=st.sampled_from(["clay", "Peat", "sand", "?", 5, None]),
        wet=st.sampled_from([True, False, "TRUE", 0, None]),
    )
)


@settings(max_examples=30)
@given(st.lists(ROWS, min_size=1, max_size=5))
def test_a_row_is_read_alike_alone_among_others_in_a_file_and_by_a_saved_run(mixed, rows):
    frame = pandas.DataFrame(rows).assign(id="x")
    together = d2l.predict(mixed, frame, save=False)
    alone = d2l.predict(mixed, *(pandas.DataFrame([row]) for row in rows), save=False)
    saved = d2l.predict(mixed.folder, table(**frame), save=False)
    for other in alone, saved:
        assert np.array_equal(other.X, together.X)
        assert other.probabilities == approx(together.probabilities, abs=1e-6)
