"""A script or a notebook as its top-level statements."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...base.text import decode
from ..findings import COURSE, KNOWN, Stop

LARGEST = 50 * 2**20
NAMES = "|".join(KNOWN)
DEFINITION = re.compile(
    rf"(?mi)^[ \t]*(def|class)\s+({NAMES})\b|^({NAMES})\s*=\s*(lambda|.*partial\(|[a-z][\w.]*$)"
)
PYTHON_2_PRINT = re.compile(
    r"""^([^#'"\n]*?(?:^|[:;])[ \t]*)print[ \t]*(?=[\w'"\[])(.*?)(?:[ \t]+#[^'"\n]*)?$""", re.M
)
TRAINS = re.compile(r"(?i)mnist|DataLoader|load_array|train_(epoch_)?ch3|\.fit\(|\.backward\(\)")


@dataclass
class Statement:
    node: ast.stmt
    file: str  # for tracebacks; a notebook's cells are "<file>, cell 3"


class Source:
    def __init__(self, path: Path) -> None:
        self.path, self.notebook = path, path.suffix.lower() == ".ipynb"
        if path.stat().st_size > LARGEST:
            raise Stop("not-judged", f"it is larger than {LARGEST >> 20} MB")
        if (text := decode(path.read_bytes())) is None:
            raise Stop("syntax-error", "it is not text in UTF-8, UTF-16, GBK or Windows-1252")
        self.cells = _cells(text) if self.notebook else [text]
        self.text = "\n".join(self.cells).replace("\r\n", "\n")
        self.python_2 = "xrange" in self.text and "import xrange" not in self.text

    @property
    def uses_torch(self) -> bool:
        return bool(re.search(r"(import|from)\s+(torch|d2l)|\bas d2l\b", self.text))

    @property
    def is_program(self) -> bool:
        """Whether it looks like the book's training, and so is run as the main program."""
        return self.uses_torch and bool(TRAINS.search(self.text)) and not self.is_course

    @property
    def is_course(self) -> bool:
        return bool(re.search(rf"def\s+({'|'.join(COURSE)})\b|(import|from) cs231n", self.text))

    def statements(self, file: str) -> Iterator[Statement | Stop]:
        """A cell that does not parse is a Stop among the others. A script's is raised."""
        for number, cell in enumerate(self.cells, 1):
            try:
                body = self.parse(cell).body
            except (SyntaxError, ValueError) as error:
                line = f"cell {number}, " * self.notebook + f"line {getattr(error, 'lineno', 1)}"
                stop = Stop("syntax-error", f"{line} is not valid Python: {error.args[0]}")
                if not self.notebook:
                    raise stop from None
                yield stop
                continue
            for node in body:
                guard = isinstance(node, ast.If) and "__name__ ==" in ast.unparse(node.test)
                for part in node.body if guard and self.is_program else [node]:  # type: ignore[attr-defined]
                    yield Statement(part, file + f", cell {number}" * self.notebook)

    def parse(self, code: str) -> ast.Module:
        """As it is, if that works: a line that starts with % need not be a magic."""
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.parse(code)
        if self.notebook:
            from IPython.core.inputtransformer2 import TransformerManager

            code = re.sub(r"\A\s*%%(time|timeit|capture|prun)\b.*", "", code)
            code = TransformerManager().transform_cell(
                "pass\n" * code.startswith("\n") + code.removeprefix("\n")
            )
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
