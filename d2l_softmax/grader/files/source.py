"""A script or a notebook as its top-level statements."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...base import text as decoding
from ...base.errors import InputError
from ..findings import COURSE, KNOWN, Stop
from ..functions.calling import place
from .workspace import LARGEST, Workspace

NAMES = "|".join(KNOWN)
DEFINITION = re.compile(
    rf"(?mi)^[ \t]*(def|class)\s+({NAMES})\b|^({NAMES})\s*=\s*(lambda|.*partial\(|[a-z][\w.]*$)"
)
PYTHON_2_PRINT = re.compile(
    r"""^([^#'"\n]*?(?:^|[:;])[ \t]*)print[ \t]*(?=[\w'"\[])(.*?)(?:[ \t]+#[^'"\n]*)?$""", re.M
)
LOADS_DATA = re.compile(r"(?i)mnist|DataLoader|load_array|train_(iter|loader)|train_(epoch_)?ch3")
CALLS_TRAINING = re.compile(r"\.(fit|backward|minimize)\(|GradientTape")
# As in `W -= lr * dW` and `W = W - lr * dW`, indented within a loop.
UPDATE = re.compile(
    r"(?m)^[ \t]+(?P<name>(self\.)?(?i:w|theta|weights?|beta|b|bias)\w?)(\.data)? *"
    r"([-+]=|= *(?P=name) *[-+]) *\(?-?[\w.]+.*[*@]"
)
USES_A_RATE = re.compile(r"(?i)[-+=] *(self\.)?(lr|learning_?rate|alpha|eta|step_size) *\*")
LOOP = re.compile(r"(?m)^([ \t]*)(?P<head>(for|while)\b.*)(\n\1[ \t]+.*|\n[ \t]*$)+")
SHELL_LINE = re.compile(
    r"(?m)^(?=(pip3?|conda) +(install|uninstall|list|show|freeze)\b|(cd|ls) +[^=(])"
)
TORCH = re.compile(r"(import|from)\s+(torch|d2l)|\bas d2l\b")
ACTS = re.compile(r"(?m)^(?!def |class |[\s@#])(.*\(|if __name__)")  # it does more than define
BOOKS = re.compile(r"d2l(zh\w*)?$")  # the book's package, which is not the learner's work


@dataclass
class Statement:
    file: str  # for tracebacks; a notebook's cells are "<file>, cell 3"
    text: str
    node: ast.stmt | None  # None for a cell that does not parse
    fault: str = ""

    @property
    def only_defines(self) -> bool:
        """It imports, defines, or binds a name without calling anything."""
        if isinstance(self.node, ast.Assign):
            return not any(isinstance(node, ast.Call) for node in ast.walk(self.node))
        return isinstance(self.node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute().parent.resolve() / path.name
        self.workspace = Workspace(self.path)
        self.notebook = path.suffix.lower() == ".ipynb"
        if path.stat().st_size > LARGEST:
            raise Stop("not-judged", f"it is larger than {LARGEST >> 20} MB")
        content = path.read_bytes()
        try:  # the likeliest encoding will do, as a wrong one only garbles comments and strings
            text = decoding.decode(path.name, content, decoding.candidates(content)[0][0])
        except InputError as error:
            raise Stop("syntax-error", "it is damaged, or not text; save it as UTF-8") from error
        self.cells = _cells(text) if self.notebook else [text]
        self.text = "\n".join(self.cells).replace("\r\n", "\n")
        self.python_2 = "xrange" in self.text and "import xrange" not in self.text

    @cached_property
    def helpers(self) -> dict[Path, str]:
        return self.workspace.local_modules(self.text)

    @cached_property
    def whole(self) -> str:
        """Its text with that of the learner's own helpers."""
        own = (f for f in self.helpers if not any(map(BOOKS.match, (f.stem, f.parent.name))))
        return "\n".join([self.text, *(self.helpers[file] for file in own)])

    @property
    def uses_torch(self) -> bool:
        return bool(TORCH.search(self.whole))

    @property
    def acts(self) -> bool:
        return bool(ACTS.search(self.text))

    @property
    def is_of_the_course(self) -> bool:
        """CS231n's training is judged by calling LinearClassifier.train, and not by watching."""
        course = rf"def\s+({'|'.join(COURSE)})\b|(import|from) cs231n|class LinearClassifier"
        return bool(re.search(course, self.text))

    @cached_property
    def trains(self) -> bool:
        """Whether its text shows training, in any library."""
        if self.is_of_the_course:
            return False
        text = self.whole if self.acts else self.text
        if self.acts and CALLS_TRAINING.search(text):
            return True
        for loop in LOOP.finditer(text):
            if "param" in loop["head"]:  # that is an sgd, which is judged as a function
                continue
            if UPDATE.search(loop[0]) or (self.acts and USES_A_RATE.search(loop[0])):
                return True
        return False

    @cached_property
    def is_program(self) -> bool:
        """Whether it may train in torch, and so is run as the main program."""
        if self.is_of_the_course or not (self.uses_torch and self.acts):
            return False
        return self.trains or bool(LOADS_DATA.search(self.whole))

    def statements(self, path: Path) -> Iterator[Statement]:
        for number, cell in enumerate(self.cells, 1):
            file = f"{path}, cell {number}" if self.notebook else str(path)
            try:
                body = self.parse(cell).body
            except (SyntaxError, ValueError) as error:
                where = place(file, getattr(error, "lineno", 1))
                fault = f"{where} is not valid Python: {error.args[0]}"
                if not self.notebook:
                    raise Stop("syntax-error", fault) from None
                body = []
                yield Statement(file, cell, None, fault)
            for node in body:
                parts = [node]
                if isinstance(node, ast.If) and "__name__ ==" in ast.unparse(node.test):
                    parts = node.body if self.is_program else parts
                yield from (Statement(file, ast.unparse(part), part) for part in parts)

    def parse(self, code: str) -> ast.Module:
        """As it is, if that works: a line that starts with % need not be a magic."""
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.parse(code)
        if self.notebook:
            from IPython.core.inputtransformer2 import TransformerManager

            code = re.sub(r"\A\s*%%(time|timeit|capture|prun)\b.*", "", code)
            code = SHELL_LINE.sub("!", code)  # which a notebook takes without the mark
            if code.startswith("\n"):  # IPython would drop the line, and so shift the others
                code = "pass" + code
            code = TransformerManager().transform_cell(code)
            with contextlib.suppress(SyntaxError, ValueError):
                return ast.parse(code)
        tree = ast.parse(
            PYTHON_2_PRINT.sub(r"\1print(\2)", code.replace("\r\n", "\n").expandtabs(8))
        )
        self.python_2 = True
        return tree


def _cells(text: str) -> list[str]:
    import nbformat

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cells = nbformat.convert(nbformat.reader.reads(text), 4).cells
        return [str(cell.source) for cell in cells if cell.cell_type == "code"]
    except Exception as error:  # damaged JSON fails in many ways
        raise Stop(
            "syntax-error", "it is not a notebook: its JSON is cut off or damaged"
        ) from error
