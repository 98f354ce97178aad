"""What a teacher takes from `check`: the gradebook, and a page for each student."""

import re
from pathlib import Path

from ..base.errors import printable
from .findings import VERDICTS, Result

NOT_HANDED_IN = {"required", "no-function"}


def short_names(students: list[str]) -> dict[str, str]:
    """A file's stem or a folder's name, or the whole path where two would share that."""
    names = [Path(s).name if Path(s).is_dir() else Path(s).stem for s in students]
    return {s: name if name and names.count(name) == 1 else s for s, name in zip(students, names)}


def grade(rows: list[Result]) -> str:
    """The worst verdict, or `missing` if all that fails is what was not handed in."""
    worst = max((row.verdict for row in rows), key=VERDICTS.index, default="")
    failed = [row for row in rows if row.verdict == "fail"]
    return "missing" if failed and all(set(row.codes) <= NOT_HANDED_IN for row in failed) else worst


def gradebook(work: dict[str, list[Result]]) -> list[list[str]]:
    """A row for each student, and a column for each kind of work."""
    kinds = sorted({row.kind for rows in work.values() for row in rows if row.kind})
    table = [["student", "verdict", *kinds, "findings"]]
    for name, rows in zip(short_names(list(work)).values(), work.values()):
        grades = [grade([row for row in rows if row.kind == kind]) for kind in kinds]
        codes = dict.fromkeys(code for row in rows for code in row.codes)
        table.append([name, grade(rows), *grades, " ".join(codes)])
    return table


def pages(work: dict[str, list[Result]]) -> dict[str, bytes]:
    """Markdown by file name. A page holds nothing of any other student's."""
    found: dict[str, bytes] = {}
    for (student, name), rows in zip(short_names(list(work)).items(), work.values()):
        stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]+', "_", name).strip("._ ")[-100:] or "student"
        while f"{stem}.md".casefold() in map(str.casefold, found):
            stem += "_"
        found[f"{stem}.md"] = _page(Path(student), rows).encode(errors="backslashreplace")
    return found


def _page(student: Path, rows: list[Result]) -> str:
    lines = [f"# Feedback on {_literal(student.name)}", "", f"Verdict: **{grade(rows)}**"]
    file = None
    for row in rows:
        if row.file != file and Path(row.file) != student:
            lines += ["", f"## {_literal(Path(row.file).name)}"]
        file = row.file
        text = str(row).replace(row.file, Path(row.file).name)
        lines += ["", *(f"    {line}" for line in text.splitlines())]  # indented, it stays text
    return "\n".join(lines) + "\n"


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>&$~|#!])", r"\\\1", printable(text))
