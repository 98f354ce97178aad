"""Numbers, dates and text as people write them."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import d2l_softmax as d2l
from d2l_softmax.data import dataset
from d2l_softmax.data.tables import files

ROWS = 30
FIRST_DAY = datetime.date(1970, 1, 1)


def save(cells, name="t.csv", sep=",", beside=3, **options):
    """The cells, repeated as column `x`, beside a constant and a label."""
    count = len(cells) * (1 + ROWS // len(cells))
    columns = {"x": np.resize(np.array(cells, object), count), "other": beside}
    frame = pandas.DataFrame(columns | {"label": np.resize(["p", "q"], count)})
    frame.to_csv(name, sep=sep, index=False, **options)
    return name


def read(cells, sep=",", beside=3, **options):
    source = save(cells, sep=sep, beside=beside)
    data = dataset.load(source, source, **options)
    assert data.encoder.features() == ["x", "other"]
    return data.train.X[: len(cells), 0].tolist()


def days(*parts):
    return (datetime.datetime(*parts) - datetime.datetime(1970, 1, 1)).total_seconds() / 86400


@pytest.mark.parametrize(
    "cells, values",
    [
        (["50,000", "52,500", "950"], [50_000, 52_500, 950]),
        (["1.250", "950", "2.001"], [1250, 950, 2001]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1.250.000", "2.000"], [1_250_000, 2000]),
        (["0,125", "2,000"], [0.125, 2]),
        (["1 250", "1\u202f250,5", "1'250"], [1250, 1250.5, 1250]),
        (["30,99,414", "42,492"], [3_099_414, 42_492]),
        (["1.75", "1,80"], [1.75, 1.8]),
        (["(12.50)", "−1.5", "3.5-", "+2"], [-12.5, -1.5, -3.5, 2]),
        (["$-3.20", "-$3.20", "($4)", "$ (5)", "6 USD"], [-3.2, -3.2, -4, -5, 6]),
        (["$1,250", "$2,001"], [1250, 2001]),
        (["1,5 €", "€2", "€ 3,-", "4 €-"], [1.5, 2, 3, -4]),
        (["95%", "7.5 %"], [95, 7.5]),
        (["7 kg", "2.5kg", "3 KG", "4"], [7, 2.5, 3, 4]),
        (["1 year", "2 years"], [1, 2]),
        (["２５", "３.５"], [25, 3.5]),
        (["1.250e3", ".5", "7."], [1250, 0.5, 7]),
        (["01", "12"], [1, 12]),
    ],
    ids=str,
)
@pytest.mark.parametrize("sep", [",", ";"])
def test_numbers(cells, values, sep):
    assert read(cells, sep) == values


@pytest.mark.parametrize(
    "cells, sep, beside, values",
    [
        (["50,000", "52,500"], ",", "3.5", [50_000, 52_500]),
        (["50,000", "52,500"], ";", "3,5", [50, 52.5]),
        (["1.250", "2.125"], ";", "3,5", [1250, 2125]),
        (["1.250", "2.125"], ";", "3.5", [1.25, 2.125]),
        (["1.250", "2.125", "0"], ",", "3", [1.25, 2.125, 0]),
    ],
)
def test_the_other_columns_settle_the_mark(cells, sep, beside, values):
    assert read(cells, sep, beside) == values


@pytest.mark.parametrize(
    "cells, sep, beside",
    [(["1.250", "2.125"], ";", 3), (["1,250", "2,125"], ",", 3), (["1.250", "950"], ",", 3.5)],
)
def test_what_the_file_cannot_settle_is_refused_until_decimal_does(cells, sep, beside):
    with pytest.raises(d2l.InputError, match=r"line 2, column 'x'.*thousands; give --decimal"):
        read(cells, sep, beside)
    sign, other = (".", ",") if "." in cells[0] else (",", ".")
    assert read(cells, sep, beside, decimal=sign)[0] == 1.25
    assert read(cells, sep, beside, decimal=other)[0] == 1250


def test_a_mark_that_only_late_rows_have_is_not_lost(monkeypatch):
    monkeypatch.setattr(files, "SAMPLE_CELLS", 1)
    cells = ["950", "870"] * 40 + ["1.000"] + ["640"] * 9
    assert read(cells, ";")[80] == 1000


def test_a_run_remembers_its_mark_and_doubts_it_out_of_range(run):
    save([f"{value:,}".replace(",", ".") for value in range(500, 2500, 50)], sep=";", beside="3,5")
    trained = d2l.train("t.csv", epochs=1, out="run")
    Path("new.csv").write_text("x;other\n2.150;8\n")
    assert d2l.predict("run", "new.csv", save=False).X.tolist() == [[2150, 8]]
    Path("new.csv").write_text("x;other\n2,150;8\n")
    with pytest.raises(d2l.InputError, match="--decimal"):
        d2l.predict(trained, "new.csv", save=False)
    assert run("predict run new.csv --decimal .")[0] == 0


def test_percentages_and_shares_are_not_confused():
    percent = d2l.train(save(["5%", "95%"]), epochs=1, save=False)
    shares = d2l.train(save(["0.05", "0.9"]), epochs=1, save=False)
    book = openpyxl.Workbook()
    book.active.append(["x", "other"])
    book.active.append([0.57, 3])
    book.active["A2"].number_format = "0%"
    book.save("new.xlsx")
    assert d2l.predict(percent, "new.xlsx", save=False).X[0, 0] == 57
    assert d2l.predict(shares, "new.xlsx", save=False).X[0, 0] == 0.57
    assert d2l.predict(percent, [57, 3], save=False).X[0, 0] == 57
    with pytest.raises(d2l.InputError, match="share or a percentage"):
        d2l.predict(percent, pandas.read_excel("new.xlsx"), save=False)
    with pytest.raises(d2l.InputError, match="share or a percentage"):
        d2l.predict(percent, np.array([[0.57, 3]]), save=False)


@pytest.mark.parametrize("every", [2, 15])
def test_mixed_units_are_not_added_up(every):
    cells = [f"{k} {'kg' if k % every else 'g'}" for k in range(1, 121)]
    assert "mixed units" in dataset.load(save(cells)).notes["dropped"]["x"]
    trained = d2l.train(save([f"{k} kg" for k in range(1, 61)]), epochs=1, save=False)
    with pytest.raises(d2l.InputError, match="'500 g' is not a number in kg"):
        d2l.predict(trained, [["500 g", 3]], save=False)
    bare = d2l.train(save(list(range(0, 9000, 700))), epochs=1, save=False)
    with pytest.raises(d2l.InputError, match="'5k' is not a number"):
        d2l.predict(bare, [["5k", 3]], save=False)


def test_every_typo_is_listed_at_once():
    frame = pandas.DataFrame({"a": np.arange(90) / 8, "b": np.arange(90) / 4}).astype(object)
    frame.loc[0, "b"], frame.loc[7, "a"], frame.loc[70, "b"] = "0.42.", "1O", "x"
    frame.assign(label=["p", "q"] * 45).to_csv("t.csv", index=False)
    with pytest.raises(d2l.InputError, match="2, column 'b'.*9, column 'a'.*72, column 'b': 'x'"):
        dataset.load("t.csv")


def test_a_recurring_word_among_numbers_is_a_gap_and_is_said():
    source = save([*(k / 8 for k in range(40)), *["Refused"] * 20])
    trained = d2l.train(source, epochs=1, save=False)
    assert "Words read as gaps: x ('Refused')" in str(trained)
    assert d2l.predict(trained, [["Refused", 3]], save=False).notes["filled"] == {"x": 1}


@pytest.mark.parametrize(
    "cell, moment",
    [
        ("2021-03-14", (2021, 3, 14)),
        ("2021/3/14", (2021, 3, 14)),
        ("20210314", (2021, 3, 14)),
        ("14/03/2021", (2021, 3, 14)),
        ("3/14/21", (2021, 3, 14)),
        ("04.03.2021", (2021, 3, 4)),
        ("14-Mar-68", (1968, 3, 14)),
        ("14MAR2021", (2021, 3, 14)),
        ("Sunday, March 14th, 2021", (2021, 3, 14)),
        ("Sept 2021", (2021, 9, 1)),
        ("2021-03", (2021, 3, 1)),
        ("2021年3月14日", (2021, 3, 14)),
        ("2021-03-14T18:30:05.5Z", (2021, 3, 14, 18, 30, 5, 500_000)),
        ("2021-03-14 18:30:00+02:00", (2021, 3, 14, 16, 30)),
        ("2021/03/14 6:30:00 PM GMT+5:30", (2021, 3, 14, 13)),
        ("3/14/2021 12:10 a.m.", (2021, 3, 14, 0, 10)),
        ("2021/03/14 12:10:00 PM EST", (2021, 3, 14, 12, 10)),
        ("18:00", (1970, 1, 1, 18)),
    ],
)
def test_dates(cell, moment):
    assert read([cell]) == approx([days(*moment)], abs=1e-7)


def test_the_order_of_day_and_month_is_settled_on_the_whole_column():
    assert read(["01/02/2024"] * 40 + ["13/02/2024"])[0] == days(2024, 2, 1)
    assert read(["01/02/2024"] * 40 + ["02/13/2024"])[0] == days(2024, 1, 2)
    trained = d2l.train("t.csv", epochs=1, save=False)
    assert "x (month first)" in str(trained)
    assert d2l.predict(trained, [["03/04/2024", 3]], save=False).X[0, 0] == days(2024, 3, 4)


@pytest.mark.parametrize(
    "cells, reason",
    [
        (["01/02/2024", "03/04/2024"], "day could stand first or second"),
        (["13/02/2024", "02/13/2024", "01/02/2024"], "day could stand first or second"),
        ([f"21-03-{day:02}" for day in range(1, 29)], "year could stand first or last"),
    ],
)
def test_dates_that_stay_unsettled_are_left_out_with_the_reason(cells, reason):
    assert reason in dataset.load(save(cells)).notes["dropped"]["x"]


def test_an_unsettled_date_is_not_predicted():
    trained = d2l.train(save(["2024-01-31", "2024-03-02"]), epochs=1, save=False)
    with pytest.raises(d2l.InputError, match="'03/04/2024' could have its day first or second"):
        d2l.predict(trained, [["03/04/2024", 3]], save=False)


@pytest.mark.parametrize("names", ["狗 猫", "女 男"])
def test_text_too_short_to_tell_needs_its_encoding_once(run, names):
    frame = pandas.DataFrame({"a": np.arange(ROWS) / 8, "label": names.split() * (ROWS // 2)})
    frame.to_csv("t.csv", index=False, encoding="gbk")
    status, _, error = run("train --data t.csv")
    assert status == 2 and "--encoding" in error
    assert run("train --data t.csv --encoding gbk --epochs 1 --out run")[0] == 0
    assert d2l.evaluate("run", save=False).classes == names.split()
    assert d2l.evaluate("run", "t.csv", save=False).shared_rows == 24


@pytest.mark.parametrize("byte, cause", [(b"\xff", "the byte 0xff is damaged"), (b"\0", "a zero")])
def test_a_damaged_byte_is_reported_with_its_line(byte, cause):
    lines = Path(save(["blé", "épi", "maïs"] * 60)).read_bytes().split(b"\n")
    lines[150] = byte + lines[150]
    Path("t.csv").write_bytes(b"\n".join(lines))
    with pytest.raises(d2l.InputError, match=f"line 151: {cause}"):
        dataset.load("t.csv")


@pytest.mark.parametrize("option", ["--encoding base64", "--encoding klingon", "--decimal x"])
def test_a_bad_option_gets_one_line(run, iris, option):
    status, _, error = run(f"train --data {iris.as_posix()} {option}")
    assert status == 2 and error.startswith(f"error: {option.split()[0]} must be")


def english(value, form):
    return format(value, form)


def german(value, form):
    return format(value, form).translate(str.maketrans(",.", ".,"))


def french(value, form):
    return format(value, form).translate(str.maketrans(",.", "\u202f,"))


SPELLINGS = st.fixed_dictionaries(
    dict(
        number=st.sampled_from([english, german, french]),
        grouped=st.booleans(),
        money=st.sampled_from(["{}", "€{}", "{} €", "EUR {}"]),
        minus=st.sampled_from(["-{}", "−{}", "({})", "{}-"]),
        unit=st.sampled_from(["", " kg", "kg"]),
        percent=st.sampled_from(["", "%", " %"]),
        date=st.sampled_from(
            ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y%m%d"]
        ),
        gap=st.sampled_from(["", "NA", "?"]),
        form=st.sampled_from(
            [",", ";", "\t", "cp1252", "utf-16", "workbook", "DataFrame", "typed"]
        ),
    )
)


def invented_table(seed):
    random = np.random.RandomState(seed)
    frame = pandas.DataFrame(
        {
            "salary": 500 * random.randint(1, 200, ROWS),
            "profit": (2000 * random.randn(ROWS)).round(2),
            "weight": random.randint(10, 900, ROWS) / 10,
            "attendance": random.randint(20, 100, ROWS),
            "hired": pandas.Timestamp("1995-01-01")
            + pandas.to_timedelta(random.randint(9000, size=ROWS), "D"),
            "town": np.resize(["Köln", "Zürich", "Genève"], ROWS),
            "label": np.resize(["low", "high"], ROWS),
        }
    )
    frame.loc[random.randint(ROWS), "weight"] = np.nan
    return frame


def write(frame, name, number, grouped, money, minus, unit, percent, date, gap, form):
    if form == "typed":
        return frame
    if form == "cp1252":  # which has neither of these signs
        number, minus = german if number is french else number, minus.replace("−", "-")
    group = "," if grouped else ""

    def profit(value):
        amount = money.format(number(abs(value), f"{group}.2f"))
        return minus.format(amount) if value < 0 else amount

    text = frame.assign(
        salary=[number(value, f"{group}d") for value in frame.salary],
        profit=list(map(profit, frame.profit)),
        weight=[gap if np.isnan(value) else number(value, ".1f") + unit for value in frame.weight],
        attendance=[f"{value}{percent}" for value in frame.attendance],
        hired=frame.hired.dt.strftime(date),
    )
    if form == "DataFrame":
        return text
    if form == "workbook":
        text.assign(hired=frame.hired, profit=frame.profit, weight=text.weight).to_excel(
            f"{name}.xlsx", index=False
        )
        return f"{name}.xlsx"
    options = dict(sep=form) if len(form) == 1 else dict(encoding=form)
    text.to_csv(f"{name}.csv", index=False, **options)
    return f"{name}.csv"


@given(st.integers(0, 99), SPELLINGS, SPELLINGS)
@settings(max_examples=80)
def test_any_spelling_gives_the_same_features_and_predictions(seed, first, second):
    frame = invented_table(seed)
    one, other = write(frame, "one", **first), write(frame, "other", **second)
    # Three foreign words may be too few to tell a code page, and then the reader asks for it.
    code_page, others = ("cp1252" if s["form"] == "cp1252" else None for s in (first, second))
    plain, spelt = dataset.load(frame), dataset.load(one, encoding=code_page)
    assert spelt.encoder.features() == plain.encoder.features()
    assert approx(plain.train.X, rel=1e-12) == spelt.train.X

    trained = d2l.train(one, epochs=1, weight_decay=0.01, encoding=code_page, save=False)
    own = d2l.predict(trained, one, save=False)
    foreign = d2l.predict(trained, other, encoding=others, save=False)
    assert np.array_equal(own.X, foreign.X)
    assert np.array_equal(own.probabilities, foreign.probabilities)
