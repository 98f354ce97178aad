"""The README, the docs and the notebook run as written, on the sample."""

import gzip
import re
import shutil
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from helpers import ROOT
from PIL import Image

import d2l_softmax as d2l
from d2l_softmax import cli
from d2l_softmax.data import sources
from d2l_softmax.grader.findings import CODES

EXAMPLES_CODES = {"double-mean", "penalty-factor", "no-max-shift", "log-after-softmax", "required"}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNABLE = [
    page for page in PAGES if re.search("```python|^d2l-softmax ", page.read_text("utf-8"), re.M)
]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, run, offline, iris, sample):
    shutil.copy(iris, "iris.csv")
    shutil.copytree(ROOT / "examples", "examples")
    Image.fromarray(255 - sample.test.X[0, 0]).resize((99, 99)).save("photo.jpg")
    scope = {}
    for language, block in re.findall(
        r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if language == "python":
            exec(block, scope)
        for line in re.findall("^d2l-softmax (.*)", block * (language == "sh"), re.M):
            status, out, err = run(re.sub("cifar10|fashion-mnist", "sample", line))
            if line.startswith("check"):  # the examples have these mistakes, and no others
                codes = {code for code in CODES if re.search(rf"(?<![\w-]){code}(?![\w-])", out)}
                assert status == 1 and codes and codes <= EXAMPLES_CODES, (line, out, err)
            else:
                assert status == 0, (line, err)
            if line == "check examples/my_notebook.ipynb":
                assert out in page.read_text("utf-8")
    d2l.plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_reach_their_files_and_functions(page):
    for text, target in re.findall(
        r"\[([^][]*)\]\((?!http)([^)#]+)[^)]*\)", page.read_text("utf-8")
    ):
        assert (page.parent / target).exists(), target
        if page.name == "maths.md" and target.endswith(".py"):
            module = import_module(target[3:-3].replace("/", "."))
            assert attrgetter(text.strip("`"))(module).__module__ == module.__name__


def test_the_lesson_runs_offline_on_the_tracks_alone(python):
    Path("data/FashionMNIST/raw").mkdir(parents=True)
    for packed in sources.SAMPLE.glob("*.gz"):
        Path("data/FashionMNIST/raw", packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    result = python("-X", "importtime", ROOT / "examples/lesson.py")
    assert result.returncode == 0 and " d2l_softmax" not in result.stderr
    ours, theirs = np.array(re.findall(r"loss (.*), .* (.*)", result.stdout), float).reshape(
        2, 10, 2
    )
    assert ours == pytest.approx(theirs, abs=2e-5) and ours[-1, 1] > 0.75
    assert np.asarray(Image.open("lesson.png")).std() > 10


def test_the_reference_has_every_option():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    names = {p.opts[0] for command in cli.cli.commands.values() for p in command.params}
    assert {name for name in names if name[0] == "-" and f"`{name}" not in reference} == set()


def test_the_tutorial_is_stored_with_its_outputs_and_ends_with_its_best_model():
    cells = nbformat.read(ROOT / "docs/tutorial.ipynb", 4).cells
    outputs = [out for cell in cells for out in cell.get("outputs", [])]
    text = "".join(out.get("text") or out.data.get("text/plain", "") for out in outputs)
    first, last = re.search(r"epoch 3: .* (0\.\d+)", text), re.search(r"Accuracy (0\.\d+)", text)
    assert float(last[1]) > float(first[1]) + 0.01
    pictures = re.findall(r"iVBOR[\w+/]{1000,}", str(outputs))
    assert len(pictures) == len(set(pictures)) == 7


def test_the_notebook_runs_with_live_curves_and_rich_results(tmp_path, offline):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", 4)
    no_full_set = f"import d2l_softmax.data.sources as s; s.SYSTEM = s.Path({str(tmp_path)!r})"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(no_full_set))
    updates = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *rest):
            if message["msg_type"] == "update_display_data":
                updates.append(message["content"]["data"])
            return super().process_message(message, *rest)

    Client(notebook, timeout=100).execute()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert all(
        sum("image/png" in out.get("data", {}) for out in cell.get("outputs", [])) < 2
        for cell in notebook.cells
    )
    assert updates and all("image/png" in update for update in updates)
    assert any(re.search("(?s)<table.*<img", data.get("text/html", "")) for data in shown)
