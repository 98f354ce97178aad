"""Run a submission as it is, even if it was written for Python 2 or an old NumPy.

This changes the interpreter, so it belongs in a process of its own.
"""

import __future__

import ast
import builtins
import re
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import numpy as np

from .calling import Stop, describe, names_used
from .findings import COURSE, KNOWN, Result

PYTHON_2_PRINT = re.compile(
    r"""^([^#'"\n]*?(?:^|[:;])[ \t]*)print[ \t]*(?=[\w'"\[])(.*?)(?:[ \t]+#[^'"\n]*)?$""",
    re.MULTILINE,
)


# Python 2's versions, which return lists.
LISTS = {f.__name__: lambda *args, f=f: list(f(*args)) for f in (range, map, zip, filter)}


def parse(path: Path) -> tuple[ast.Module, bool]:
    """The file's syntax tree, and whether it was written for Python 2."""
    source = path.read_text("utf-8-sig", "replace")
    try:
        return ast.parse(source, str(path)), "xrange" in source and "import xrange" not in source
    except (SyntaxError, ValueError):
        modern = PYTHON_2_PRINT.sub(r"\1print(\2)", source.expandtabs(8))
    try:
        return ast.parse(modern, str(path)), True
    except (SyntaxError, ValueError) as error:
        message = f"line {getattr(error, 'lineno', 1)} is not valid Python: {error.args[0]}"
        raise Stop("syntax-error", message) from None


def load(path: Path, wanted: str | None, notes: Result) -> dict[str, Any]:
    """The file's functions to check, by name. `notes` gains the lines that had to be skipped."""
    tree, python_2 = parse(path)
    scope = _prepare(path)
    scope.update(LISTS if python_2 else {})
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {wanted}
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            names = {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
            if not names & (used | {"*"}):
                continue  # an unused import may be missing or slow
        try:
            module = ast.Module([statement], [])
            exec(compile(module, str(path), "exec", __future__.annotations.compiler_flag), scope)
        except (Exception, SystemExit) as error:
            message = describe(error, str(path))[0]
            if notes.findings:
                continue  # most likely it follows from the line that was skipped
            in_library = traceback.extract_tb(error.__traceback__)[-1].filename != str(path)
            missing = isinstance(error, ImportError | OSError) or in_library  # a package, or data
            if isinstance(error, SystemExit) or not missing:
                raise Stop("exception", f"while loading, {message}") from None
            notes.add("skipped-line", f"{message}; the rest of the file was run without it")

    if wanted and not callable(scope.get(wanted)):
        raise Stop("no-function", f"it defines no function {wanted}")
    functions = {name: scope[name] for name in ([wanted] if wanted else _known(tree, scope))}
    if not functions:
        causes = [finding["message"].partition(";")[0] for finding in notes.findings]
        cause = causes[0] if causes else "name another with FILE:FUNCTION"
        raise Stop("no-function", f"it defines none of {', '.join(KNOWN)} ({cause})")
    return functions


def _known(tree: ast.Module, scope: dict[str, Any]) -> list[str]:
    """The known functions that the file defines, rather than imports."""
    defined = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    defined |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    found = [name for name in KNOWN if name in defined and callable(scope.get(name))]
    if not set(found) & set(COURSE):
        return found
    # A `softmax` that the course's functions call is a helper, with a contract of its own.
    callers = [scope.get(name) for name in defined if name in COURSE or name not in KNOWN]
    helpers = set().union(*map(names_used, callers))
    return [name for name in found if name in COURSE or name not in helpers]


def _prepare(path: Path) -> dict[str, Any]:
    """Bring back the old names, and let the file import its neighbours."""
    past = types.ModuleType("past.builtins")
    vars(past).update(LISTS, xrange=range, long=int, basestring=str)
    vars(builtins).update(xrange=range)
    sys.modules.update({"past": types.ModuleType("past"), "past.builtins": past})
    old: dict[str, Any] = dict(float=float, int=int, bool=bool, float_=np.float64, mat=np.asmatrix)
    old.update(Inf=np.inf, NaN=np.nan, asscalar=np.ndarray.item, row_stack=np.vstack)
    vars(np).update(old | vars(np))

    sys.dont_write_bytecode = True
    sys.argv[:] = [str(path)]
    folder = path.resolve().parent
    sys.path += map(str, [folder, *folder.parents][:3])  # as in assignment1/cs231n/classifiers
    package, module = types.ModuleType("submission"), types.ModuleType(f"submission.{path.stem}")
    package.__path__ = [str(folder)]
    vars(module).update(__file__=str(path), __package__=package.__name__)
    sys.modules.update({package.__name__: package, module.__name__: module})
    return vars(module)
