"""CSV and TSV files as people save them."""

import bz2
import contextlib
import gzip
import lzma
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets

import d2l_softmax as d2l
from d2l_softmax.data import dataset
from d2l_softmax.data.tables import files


def load(text, **options):
    Path("t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return dataset.load("t.csv", **options)


def everything():
    return dataset.load("t.csv", "t.csv").train


def contents(data):
    return [
        a.tolist() for split in (data.train, data.test) for a in (split.X, split.y)
    ], data.encoder.classes


def each_line(change):
    return lambda text: "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines()))


def semicolons(text):
    return text.replace(",", ";").replace(".", ",")


SAME = {
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(" ", "_").replace(",", "  "),
    "comma and space": lambda text: text.replace(",", ", "),
    "semicolons and decimal commas": semicolons,
    "quoted decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r'"\1,\2"', text),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "quotes": each_line(lambda i, line: '"' + line.replace(",", '","') + '"'),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,,\n"),
    "upper-case names": each_line(lambda i, line: line if i else line.upper()),
    "title": lambda text: "Iris, measured in 1936\n\n" + text,
    "padded title": lambda text: "Iris,,,,\nExported,2024,,,\n" + text,
    "Excel's sep line": lambda text: "sep=;\n" + semicolons(text),
    "no header": lambda text: text.partition("\n")[2],
    "title and no header": lambda text: "Iris\n" + text.partition("\n")[2],
    "trailing separator": each_line(lambda i, line: line + ","),
    "pandas index": each_line(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "pandas index twice": each_line(lambda i, line: (f"{i},{i}," if i else ",Unnamed: 0,") + line),
    "pandas index, no header": lambda text: each_line(lambda i, line: f"{i},{line}")(
        text.partition("\n")[2]
    ),
    "pandas default names": lambda text: "0,1,2,3,4\n" + text.partition("\n")[2],
    "pandas index last": each_line(lambda i, line: f"{line},{i or ''}"),
    "a year as the title": lambda text: "1936\n" + text,
    "FlowerId column": each_line(lambda i, line: f"{7 * i or 'FlowerId'},{line}"),
    "Id column": each_line(lambda i, line: f"{i or 'Id'},{line}"),
    "R's row names": each_line(lambda i, line: f'"{i}",{line}' if i else line),
    "a label in another case": lambda text: text.replace("setosa", "Setosa", 3),
    "a label with a full stop": lambda text: text.replace("setosa", "setosa.", 3),
    "single quotes": lambda text: re.sub(r"([a-z][a-z ]+)", r"'\1'", text),
    "currency": lambda text: re.sub(r"\n(\d)", r"\n$\1", text),
    "a text id": each_line(lambda i, line: f"{f'F-{i}' if i else 'flower'},{line}"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "label first": each_line(lambda i, line: ",".join(line.rsplit(",", 1)[::-1])),
}


@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_saved_another_way(iris, change):
    assert contents(load(change(iris.read_text()))) == contents(dataset.load(iris))


ROW = "4.7,3.2,1.3,0.2,setosa"  # line 4


@pytest.mark.parametrize(
    "old, new, message",
    [
        (ROW, "4.7,3 cm,1.3,0.2,setosa", "line 4, column 'sepal width': '3 cm' is not a number"),
        (ROW, "4.7,inf,1.3,0.2,setosa", "line 4.*'inf' is not a number"),
        (ROW, "4.7,3.2,1.3,setosa", "line 4: 4 values, where the other rows have 5"),
        (ROW, ROW + ",1", "line 4: 6 values"),
        (r"\n(\d)\.(\d),.*,", r'\n"\1,\g<2>00",1,2,3,', "line 2.*'5,100'.*decimals or thousands"),
        (ROW, '4.7,3.2,1.3,0.2,"setosa', "quote"),
        ("5.1,1.8,virginica\n", "5.1,1.8,virgi", "cut off"),
        ("5.1,1.8,virginica\n", "5.", "line 151: 3 values"),
        ("v(ersicolor|irginica)", "setosa", "every row has the label 'setosa'"),
        (r"\A.*", "2019,2020,2021,2022,kind", "line 1.*if this is the header"),
        ("sepal width", "class", "could each be the label"),
        (r"(?s)\n.*", "\n", "no rows"),
    ],
)
def test_a_fault_is_named_with_its_place(iris, old, new, message):
    with pytest.raises(d2l.InputError, match=f"^t.csv.*{message}"):
        load(re.sub(old, new, iris.read_text()))


def test_a_fault_far_into_a_file_has_the_right_line():
    with pytest.raises(d2l.InputError, match="line 300002, column 'b'"):
        load("a,b,label\n" + "".join(f"1.5,{i / 8},{i % 2}\n" for i in range(300_000)) + "1,x,0\n")


def test_true_and_false_are_features_and_text_in_the_middle_is_not_the_label():
    Path("t.csv").write_text("a,wet,kind\n" + "1.5,True,p\n2,FALSE,q\n" * 3)
    assert everything().X[:2].tolist() == [[1.5, 1], [2, 0]]
    with pytest.raises(d2l.InputError, match="'sex'.*could each be the label.*--label"):
        load("age,sex,sold\n" + "1,f,1\n2,m,0\n" * 3)


def test_distinct_measurements_are_not_identifiers():
    text = "No,NO,label\n" + "".join(f"{i},{i / 8},{i % 2}\n" for i in range(30))
    assert load(text).encoder.columns == ["NO"]


def test_an_accent_is_one_label_however_it_is_composed():
    assert load("a,label\n" + "1,caf\u00e9\n2,cafe\u0301\n3,tea\n" * 3).encoder.classes == [
        "café",
        "tea",
    ]


def test_bytes_widen_when_a_later_row_needs_it():
    Path("t.csv").write_text("a,label\n" + "7,0\n255,1\n" * 200 + "256,0\n-0.5,1\n")
    assert everything().X[-4:, 0].tolist() == [7, 255, 256, -0.5]


@pytest.mark.parametrize(
    "encoding, names",
    [("cp1252", "blé épi"), ("cp1252", "Köln Zürich"), ("cp1252", "£5 £7"),
     ("gbk", "变色鸢尾 山鸢尾"),
     ("shift_jis", "不合格 合格"), ("big5", "不合格 合格"), ("cp949", "불합격 합격"),
     ("cp1251", "да нет"), ("cp1250", "kobieta mężczyzna"), ("cp1252", "AVIAÇÃO FLORIANÓPOLIS"),
     ("utf-16-be", "blé 猫"), ("utf-16", "blé 猫"), ("utf-8-sig", "blé 猫"), ("utf-8", "blé épi")],
)  # fmt: skip
@pytest.mark.parametrize("count", [6, 3000])
def test_excels_encodings(encoding, names, count):
    text = "a,label\n" + "".join(f"{i / 8},{names.split()[i % 2]}\n" for i in range(count))
    assert load(text.encode(encoding)).encoder.classes == names.split()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.CSV.bz2", "t.tsv.xz", "t.zip", "t.xlsx"])
def test_compressed_tables_and_workbooks(iris, name):
    if name == "t.xlsx":
        pandas.read_csv(iris).to_excel(name, startrow=2, index=False)
    elif name == "t.zip":
        with zipfile.ZipFile(name, "w") as archive:
            archive.write(iris, "iris.csv")
    else:
        packer = {"gz": gzip, "bz2": bz2, "xz": lzma}[name.rpartition(".")[2]]
        Path(name).write_bytes(packer.compress(iris.read_bytes()))
    assert contents(dataset.load(name)) == contents(dataset.load(iris))
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    with pytest.raises(d2l.InputError, match="cut off"):
        dataset.load(name)


def test_a_file_read_in_pieces_equals_one_read_whole(monkeypatch):
    rows = [
        f'{i % 7},{i % 300},{i % 3 if i < 9000 else "3+"},"p\n{i % 2}",{i % 2}'
        for i in range(12_000)
    ]
    text = "a,b,c,d,label\n" + "\n".join(rows) + "\n\n"
    whole = load(text)
    monkeypatch.setattr(files, "PIECE", 1)
    assert contents(load(text)) == contents(whole) and whole.encoder.table.categories[2] == [
        "0",
        "1",
        "2",
        "3+",
    ]


@pytest.mark.parametrize("odd", ["7", "NA", "-", "3%"])
def test_a_very_wide_table_is_read_as_a_narrow_one_is(odd):
    rows = [
        [f"P{i}", odd if i in (10, 11) else f"{i / 8}", *["0.5"] * 3000, "pq"[i % 2]]
        for i in range(12)
    ]
    wide = load("".join(",".join(row) + "\n" for row in rows))
    narrow = load("".join(",".join(row[:3] + row[-1:]) + "\n" for row in rows))
    assert np.array_equal(wide.train.X[:, :2], narrow.train.X) and wide.encoder.shape == (3001,)


def test_thousands_and_percentages_are_numbers():
    Path("t.csv").write_text("pay,rate,label\n" + '"1,234.5",12%,p\n"$2,000",7.5%,q\n-3,-,p\n')
    assert everything().X.tolist() == [[1234.5, 12], [2000, 7.5], [-3, 9.75]]


@pytest.mark.parametrize("header, label", [("a,b,c\n", "B"), ("a,b,c\n", 2), ("", "2")])
def test_label_settles_what_is_ambiguous(header, label):
    text = header + "".join(f"{i % 3},{i % 2 * 10 - 3},{i % 5}\n" for i in range(40))
    with pytest.raises(d2l.InputError, match="--label"):
        load(text)
    data = load(text, label=label)
    assert data.encoder.classes == ["-3", "7"] and data.encoder.shape == (2,)


def test_test_columns_and_classes_match_by_name(iris):
    Path("test.csv").write_text(
        "Species,note,PETAL_WIDTH,petal length,sepal width,sepal length\nvirginica,tall,4,3,2,1\n"
    )
    data = dataset.load(iris, "test.csv")
    assert data.test.X.tolist() == [[1, 2, 3, 4]] and data.test.y.tolist() == [2]
    Path("test.csv").write_text("species,sepal length,sepal width,petal length\nsetosa,1,2,3\n")
    with pytest.raises(d2l.InputError, match="no column 'petal width'"):
        dataset.load(iris, "test.csv")


@pytest.mark.parametrize("name", ["iris", "wine", "digits"])
def test_plain_tables_train_well_by_default(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    header = ",".join([*(f"f{j}" for j in range(X.shape[1])), "target"])
    np.savetxt("t.csv", np.c_[X, y], delimiter=",", header=header)
    run = d2l.train("t.csv", save=False)
    assert run.history[-1]["test_acc"] >= 0.9 and run.classes[:2] == ["0", "1"]


@given(
    st.lists(st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=3), min_size=6, max_size=12),
    st.sampled_from([",", ";", "\t", "|"]),
    st.booleans(),
)
def test_numbers_survive_exactly(rows, separator, commas):
    mark = "," if commas and separator == ";" else "."
    lines = [["a", "b", "c", "label"]]
    lines += [
        [*(repr(x).replace(".", mark) for x in row), "pq"[i % 2]] for i, row in enumerate(rows)
    ]
    Path("t.csv").write_text("\n".join(map(separator.join, lines)))
    assert everything().X.tolist() == rows


CELLS = st.sampled_from(
    ["1", "0", "2", "2.5", "1,5", "-1e999", "", "a", "label", '"', "id", " ", "NA", "\0"]
)


@given(
    st.lists(st.lists(CELLS, max_size=4), max_size=9),
    st.sampled_from(",;\t "),
    st.sampled_from([None, "1", "a"]),
)
def test_any_table_gives_data_or_a_clear_error(rows, separator, label):
    with contextlib.suppress(d2l.InputError):
        data = load("\n".join(map(separator.join, rows)), label=label)
        assert np.isfinite(data.train.X).all() and len(data.encoder.classes) > 1
