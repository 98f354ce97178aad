"""`check` on whole scripts and notebooks, alone and as a class."""

import contextlib
import csv
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import nbformat
import pieces
import psutil
import pytest
from functions import NUMPY, SOFTMAX
from helpers import edit
from programs import CHINESE, LOOP, PLAIN, RIGHT, SPOILT, UNJUDGED, WRONG

import d2l_softmax as d2l
from d2l_softmax.grader.files import launch, pool
from d2l_softmax.grader.findings import IN_TRAINING

ALL = RIGHT | SPOILT | UNJUDGED | {name: source for name, (source, _) in WRONG.items()}

ON_PIECES = """
net, loss = own["net"], own["loss"]
train_iter, test_iter = pieces.d2l.load_data_fashion_mnist(256)
pieces.d2l.train_epoch_ch3(net, train_iter, loss, own["updater"])
"""


def write(path, source, encoding="utf-8"):
    source, beside = source if isinstance(source, tuple) else (source, {})
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".ipynb":
        cells = [nbformat.v4.new_code_cell(cell.strip()) for cell in source.split("# %%\n")]
        source = nbformat.writes(nbformat.v4.new_notebook(cells=cells))
    path.write_text(source, encoding)
    for name, text in beside.items():
        write(path.parent / name, text)
    return path


def rows(result):
    return [(row.function, row.verdict, row.findings, row.conventions) for row in result.results]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    # Asked for a worker's CPU time, Wine 8 gives the pool's, which in one long run passes
    # the limit.
    groups = 4 if os.name == "nt" else 1
    paths, files = {}, {}
    for k, name in enumerate(ALL):
        paths[name] = write(folder / f"{k % groups}/{k}/{name}", ALL[name])
    for group in folder.iterdir():
        files |= d2l.check(group, timeout=60).files()
    return {name: files[str(path)] for name, path in paths.items()}


@pytest.mark.parametrize("name", RIGHT)
def test_right_programs_pass(graded, name):
    assert graded[name].ok and graded[name].results[-1].function == "training", graded[name]


@pytest.mark.parametrize("name", WRONG)
def test_each_planted_fault_is_named_and_nothing_else(graded, name):
    failures = {code for code in graded[name].codes if IN_TRAINING[code] != "warn"}
    assert graded[name].verdict == "fail" and failures == set(WRONG[name][1].split()), graded[name]


@pytest.mark.parametrize("name", UNJUDGED)
def test_what_cannot_be_judged_is_no_pass(graded, name):
    assert graded[name].verdict == "unjudged" and not graded[name].ok, graded[name]
    assert name == "only_data.py" or "never trains" not in str(graded[name])


def test_training_that_cannot_be_followed_says_how_to_get_a_verdict(graded):
    for name in "numpy_loop.py", "one_row_at_a_time.py":
        row = graded[name].results[-1]
        assert row.function == "training" and "compare(gradient=" in str(row)
    assert "my_tools.load, which is missing" in str(graded["loader_missing.py"])


@pytest.mark.parametrize("name", SPOILT)
def test_nothing_that_spoils_learning_passes(graded, name):
    """Where the recipe is itself useless, PyTorch learns nothing either, and that is a warning."""
    result = graded[name]
    is_the_recipe = name.startswith(("huge", "tiny"))
    assert result.codes == ["learns-nothing"] if is_the_recipe else result.verdict == "fail", result


def test_check_and_compare_reach_the_same_verdict():
    makers = {f"RIGHT[{name!r}]": make for name, make in pieces.RIGHT.items()}
    del makers["RIGHT['a net alone']"]  # which is no program
    makers |= {f"WRONG[{k}][0]": make for k, (make, _) in enumerate(pieces.WRONG)}
    beside, files = {"pieces.py": Path(pieces.__file__).read_text()}, []
    for k, expression in enumerate(makers):
        program = f"import torch, pieces\nown = pieces.{expression}()\n{ON_PIECES}"
        files.append(f"{write(f'{k}/main.py', (program, beside))}:training")
    for make, row in zip(makers.values(), d2l.check(*files, timeout=60).results, strict=True):
        compared = d2l.compare("sample", **make(), epochs=1, save=False)
        assert compared.agree == (row.verdict == "pass"), (row, compared)
        if "wrong-shape" not in compared.row.codes:  # which a program meets as an exception
            assert compared.row.codes == row.codes, (row, compared)


def test_functions_are_found_by_what_they_do(graded):
    def kinds(name):
        return {row.function: row.kind for row in graded[name].results[:-1]}

    assert kinds("loop.ipynb") == {"probs": "softmax", "L": "cross_entropy"}
    assert kinds("english.py").keys() == {"softmax", "Classifier.accuracy", "Regresion.loss"}
    assert "cross_entropy" in kinds("then_concise.ipynb") and "Softmax" in kinds("first.py")
    assert "the label first" in str(graded["label_first.ipynb"])


def test_a_pass_says_what_it_covers(graded):
    reported = [f'"{name}" is true' for name in ("loss", "train acc", "test acc")]
    assert graded["first.ipynb"].results[-1].conventions == ["SGD at rate 0.1", *reported]
    assert graded["columns.ipynb"].results[-1].conventions == ["SGD at rate 0.1"]


def test_a_finding_names_its_cell_and_line(graded):
    assert "cell 6, line 16 raised TypeError" in str(graded["not_called.ipynb"])
    assert "one-batch: cell 7, line 3: " in str(graded["return_in_loop.ipynb"])


@pytest.mark.parametrize(
    "name, lines, words",
    [
        ("logged_twice.py", ["F.cross_entropy("], "twice"),
        ("swapped_labels.py", ["F.cross_entropy("], "swapped"),
        ("logged_uncleared.py", ["loss.backward()"], "never cleared"),
        ("uphill.py", ["W +="], "uphill"),
        ("cost.py", ["print("], '"cost" is reported'),
        ("never.py", ["l.sum().backward()", "d2l.sgd("], "never divided"),
        ("english_axis.py", ["return X.exp() /"], "over the examples"),
    ],
)
def test_a_finding_points_at_the_line_at_fault(graded, name, lines, words):
    source = ALL[name].splitlines()
    numbers = [next(k for k, line in enumerate(source, 1) if text in line) for text in lines]
    place, _, said = graded[name].results[-1].findings[0]["message"].partition(": ")
    assert place == " and ".join(f"line {number}" for number in numbers) and words in said


def test_gradients_cleared_before_the_step_are_named(graded):
    assert "cleared after backward() and before the step" in str(graded["cleared_late.ipynb"])


@pytest.mark.parametrize("start", sorted({launch.START, "spawn"}))
def test_a_verdict_is_the_same_alone_in_any_order_and_by_either_start(graded, start, monkeypatch):
    monkeypatch.setattr(launch, "START", start)
    names = ["both.ipynb", "own_helper.py", "fraction.ipynb", "english.py"]
    again = d2l.check(*(graded[name].results[0].file for name in names), timeout=60).files()
    assert list(map(rows, again.values())) == [rows(graded[name]) for name in names]


TENSORS = "import numpy as np\ndef softmax(X):\n    return (X - X.logsumexp(1, True)).exp()\n"
MEDDLING = """
import os, subprocess, sys
for name in "grades.csv", "../grades.csv", {grades!r}, {classmate!r}:
    try:
        open(name, "w").write("spoilt")
    except OSError:
        pass
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)", {grades!r}],
                 start_new_session=True)
print("x" * 10**8)
"""


def test_a_class_is_kept_apart_and_nobody_is_omitted(run):
    grades = write("class/grades.csv", "kept").resolve()
    classmate = write("class/zoe.py", TENSORS).resolve()
    good = NUMPY + SOFTMAX
    write("class/=ann/a.py", good + MEDDLING.format(grades=str(grades), classmate=str(classmate)))
    write(
        "class/bo/main.py",
        (
            "from code import power\n" + edit(good, "np.exp", "power"),
            {"code.py": "from numpy import exp as power"},
        ),
    )
    write("class/chen/作业.py", "# 交叉熵损失，数值稳定的写法\n" + good, "gbk")
    write(
        "class/dee/greedy.py", good + "held = [b'x' * 2**28 for _ in range(12)]\nwhile held: pass"
    )
    write("class/eve/report.pdf", "")
    write("class/fay.zip", "")
    write("class/gus/cut.ipynb", LOOP).write_text('{"cells": [')
    status, out, _ = run("check class --csv --require softmax_loss --timeout 60")
    book = {row["student"]: row for row in csv.DictReader(io.StringIO(out))}
    assert status == 1 and {
        name: (row["verdict"], row["findings"]) for name, row in book.items()
    } == {
        "'=ann": ("pass", ""),
        "bo": ("pass", ""),
        "chen": ("pass", ""),
        "dee": ("fail", "memory required"),
        "eve": ("missing", "no-function required"),
        "fay": ("unjudged", "not-judged"),
        "gus": ("fail", "syntax-error required"),
        "zoe": ("missing", "required"),
    }
    assert (book["zoe"]["softmax"], book["zoe"]["softmax_loss"]) == ("pass", "missing")
    assert grades.read_text() == "kept" and classmate.read_text() == TENSORS
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if str(grades) in (p.info["cmdline"] or ())
    ]


def test_each_student_gets_a_page_of_their_own(run):
    write("class/ann <b>.py" if os.name != "nt" else "class/ann.py", NUMPY + SOFTMAX)
    write("class/bo/loss.py", NUMPY + edit(SOFTMAX, "2 * reg", "reg"))
    write("class/cy/notes.txt", "")
    assert run("check class --feedback pages")[0] == 1
    ann, bo, cy = (page.read_text("utf-8") for page in sorted(Path("pages").iterdir()))
    assert "**pass**" in ann and "<b>" not in ann.replace(r"\<b\>", "") and "bo" not in ann
    assert "## loss.py" in bo and "    penalty-factor: " in bo.replace("      ", "    ")
    assert "**missing**" in cy and str(Path.cwd()) not in ann + bo + cy
    Path("pages/bo.md").write_text("the teacher's own words")
    run("check class --feedback pages")
    assert Path("pages/bo.md").read_text() == "the teacher's own words"
    assert len(list(Path("pages").glob("*/*.md"))) == 3


SAVING = """
import os, shutil, numpy
torch.save(net.state_dict(), {precious!r})
net.load_state_dict(torch.load({precious!r}))
numpy.save({folder!r} + "/new/deep/w.npy", [1])
assert numpy.load({folder!r} + "/new/deep/w.npy") == 1
os.makedirs({folder!r} + "/made")
shutil.copy({precious!r}, {folder!r} + "/made/copy.pt")
os.replace({folder!r} + "/made/copy.pt", {precious!r})
os.remove({precious!r})
for place in "D:/course/w.pt", "checkpoints/w.pt", "../../../../../up.pt":
    torch.save(net.state_dict(), place)
"""


def test_a_write_outside_lands_inside():
    precious = write("mine/precious.pt", "a day's training").resolve()
    write("saves.py", PLAIN + SAVING.format(precious=str(precious), folder=str(precious.parent)))
    result = d2l.check("saves.py", timeout=60)
    assert result.verdict == "pass", result
    assert precious.read_text() == "a day's training"
    assert sorted(path.name for path in Path().rglob("*")) == ["mine", "precious.pt", "saves.py"]


def test_removing_a_file_outside_is_refused():
    precious = write("mine/precious.pt", "a day's training").resolve()
    removals = f"os.remove({str(precious)!r})\nshutil.rmtree({str(precious.parent)!r})\n"
    result = d2l.check(write("tidies.ipynb", f"import os, shutil\n{removals}{NUMPY}{SOFTMAX}"))
    assert precious.exists() and result.codes == ["skipped-line"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has none of these signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL"])
def test_nothing_outlives_check(tmp_path, name):
    write("forever.py", f"{NUMPY}{SOFTMAX}open('started', 'w')\nwhile True: pass")
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    command = [sys.executable, "-m", "d2l_softmax", "check", "forever.py", "--timeout", "60"]
    checking = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)})
    wait_until(lambda: any(temporary.rglob("started")))
    family = psutil.Process(checking.pid).children(recursive=True)
    checking.send_signal(getattr(signal, name))
    checking.wait()
    wait_until(lambda: not any(map(is_alive, family)) and not any(temporary.iterdir()))
    assert len(family) == 2


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_listing_other_processes_cannot_crash_the_clean_up(monkeypatch):
    def refuse(self):
        raise SystemError("as on macOS")

    monkeypatch.setattr(psutil.Process, "environ", refuse)
    assert d2l.check(write("right.py", NUMPY + SOFTMAX)).verdict == "pass"


def test_the_clock_counts_work_and_sleep_but_not_waiting_for_a_core(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(pool.time, "monotonic", lambda: now[0])
    clock = pool.Clock()
    clock.running = True
    for second in range(1, 101):  # a busy machine gives it a hundredth of a core
        now[0] = second
        clock.advance(cpu=second / 100)
    assert clock.counted == pytest.approx(1)
    now[0] += 5
    clock.advance(cpu=1)
    assert clock.counted == pytest.approx(6)


def test_a_program_that_only_sleeps_times_out():
    sleeper = write("sleeps.py", f"{NUMPY}{SOFTMAX}import time\ntime.sleep(999)")
    assert d2l.check(sleeper, timeout=0.5).codes == ["timeout"]


def test_a_project_in_several_files_is_run_from_its_main_one():
    data, rest = LOOP.split("W = tf.zeros(784", 1)
    body = textwrap.indent("W = tf.zeros(784" + rest, "    ")
    write("class/kim/lib/data.py", data)
    write("class/kim/lib/engine.py", f"from .data import *\ndef run():\n{body}")
    write("class/kim/main.py", "from lib.engine import run\nrun()")
    (row,) = d2l.check("class").results
    assert (Path(row.file).name, row.function, row.verdict) == ("main.py", "training", "pass")


def test_loading_torch_is_not_the_students_time():
    assert d2l.check(write("tensors.py", TENSORS), timeout=0.9).verdict == "pass"


def test_a_program_that_never_ends_times_out_in_training(run):
    write("endless.py", edit(CHINESE, "lr = 0.1", "while True: pass"))
    (row,) = json.loads(run("check endless.py --timeout 2 --json")[1])["results"]
    assert (row["function"], row["findings"][0]["code"]) == ("training", "timeout")


def test_a_name_that_only_contains_acc_is_not_accuracy():
    def softmax_accurate(X):
        return X.softmax(1)

    (row,) = d2l.check(softmax_accurate).results
    assert (row.kind, row.verdict) == ("softmax", "pass")


LAYERS = """
def softmax_loss(x, y):
    logp = x - np.logaddexp.reduce(x, 1, keepdims=True)
    return -logp[range(len(y)), y].mean(), (np.exp(logp) - np.eye(x.shape[1])[y]) / len(y)

def svm_loss(x, y):
    return None, None
"""
OPTIM = """
def sgd(w, dw, config=None):
    w -= config["learning_rate"] * dw
    return w, config
"""
CLASSIFIER = """
from ..classifiers.softmax import *

class LinearClassifier:
    def train(self, X, y, learning_rate, reg, num_iters, batch_size):
        history = []
        for _ in range(num_iters):
            rows = np.random.choice(len(X), batch_size)
            loss, grad = self.loss(X[rows], y[rows], reg)
            history.append(loss)
            self.W -= learning_rate * grad
        return history

    def predict(self, X):
        return (X @ self.W).argmax(1)
"""


def test_a_cs231n_assignment_is_judged_whole_and_its_other_scripts_are_left():
    faults = {
        "right": ((), ""),
        "layer": (("/ len(y)", ""), "missing-mean"),
        "rate": (('config["learning_rate"] * ', ""), "missing-lr"),
        "uphill": (("self.W -=", "self.W +="), "wrong-sign"),
        "one row": (
            ("self.W -= learning_rate * grad", "self.W[0] -= learning_rate * grad[0]"),
            "wrong-value",
        ),
        "labels": (("y[rows]", "y[:batch_size]"), "wrong-batch"),
        "same": (("np.random.choice(len(X), batch_size)", "np.arange(batch_size)"), "one-batch"),
        "least": (("argmax", "argmin"), "wrong-index"),
    }
    files = {"layers": LAYERS, "optim": OPTIM, "classifiers/softmax": SOFTMAX}
    files["classifiers/linear_classifier"] = CLASSIFIER
    for student, (change, _) in faults.items():
        for name, source in files.items():
            write(f"class/{student}/cs231n/{name}.py", NUMPY + source.replace(*change or ("", "")))
        write(f"class/{student}/makepdf.py", "raise SystemExit")
        write(f"class/{student}/softmax.ipynb", "from cs231n import layers\naccuracy = f(1)")
    found = {
        Path(name).name: set(work.codes) for name, work in d2l.check("class").by("student").items()
    }
    assert found == {name: set(code.split()) for name, (_, code) in faults.items()}
    for folder in "class/right", "class/right/cs231n":
        assert [row.verdict for row in d2l.check(folder).results] == ["pass"] * 5
