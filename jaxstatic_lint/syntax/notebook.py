"""A notebook's code cells, in order, as one module."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from jaxstatic_lint.syntax.decoding import normalise_line_ends
from jaxstatic_lint.syntax.errors import TextError
from jaxstatic_lint.syntax.limits import MAX_CODE_SIZE, check_size
from jaxstatic_lint.syntax.magics import to_python

_FUTURE_ANNOTATIONS = "from __future__ import annotations"
_FUTURE_IMPORT = re.compile(r"^from __future__ import [\w, ]++(?=#|$)", re.MULTILINE)
# Atomic, because in early Python 3.11 a possessive group keeps what a failed repetition consumed.
_INDENTED_START = re.compile(r"(?>(?:[ \t]*+(?:#[^\n]*+)?\n)*)[ \t]++[^#\s]")


class Cell(NamedTuple):
    """`number` counts all cells from 1. `lines` are the user's; the first is `first_row` of the module."""

    number: int
    first_row: int
    lines: list[str]


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_notebook(document: str) -> tuple[str, tuple[Cell, ...]]:
    """The module's text, and where each cell is in it. A notebook in another language has no cells."""
    sources = _python_sources(_load(document))
    check_size("".join(sources.values()), MAX_CODE_SIZE, "the notebook's code")
    preamble = ""
    parts: list[str] = []
    cells: list[Cell] = []
    row = 1
    for number, source in sources.items():
        code = to_python(source)
        if code is None:
            continue
        # Any cell may have a future import, but a module only at its top.
        if any("annotations" in statement for statement in _FUTURE_IMPORT.findall(code)):
            preamble = _FUTURE_ANNOTATIONS
        # IPython accepts a cell that is indented as a whole.
        parts += [
            "if True:" if _INDENTED_START.match(code) else f"# cell {number}",
            _FUTURE_IMPORT.sub("pass", code),
        ]
        cells.append(Cell(number, row + 2, source.split("\n")))
        row += 1 + len(cells[-1].lines)
    return "\n".join([preamble, *parts, ""]), tuple(cells)


def _load(document: str) -> dict[str, Any]:
    try:
        notebook = json.loads(document)
    except json.JSONDecodeError as error:
        raise TextError(f"the notebook is not valid JSON: {error.msg}", error.lineno, error.colno) from error
    except (RecursionError, ValueError) as error:
        raise TextError("the notebook's JSON is nested too deeply, or holds too long a number") from error
    if _field(notebook, "worksheets") is not None:
        raise TextError("the notebook is in format 3; save it with a current Jupyter to upgrade it")
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise TextError("the notebook has no list of `cells`")
    return notebook


def _python_sources(notebook: dict[str, Any]) -> dict[int, str]:
    metadata = notebook.get("metadata")
    if not _is_python(
        _field(metadata, "kernelspec", "language") or _field(metadata, "language_info", "name")
    ):
        return {}
    sources = {}
    for number, cell in enumerate(notebook["cells"], 1):
        kind = _field(cell, "cell_type")
        if not isinstance(kind, str):
            raise TextError(f"cell {number} of the notebook has no `cell_type`")
        if kind == "code" and _is_python(_field(cell, "metadata", "vscode", "languageId")):
            source = cell.get("source")
            pieces = source if isinstance(source, list) else [source]
            if not all(isinstance(piece, str) for piece in pieces):
                raise TextError(f"the `source` of cell {number} of the notebook is not text")
            sources[number] = normalise_line_ends("".join(pieces))
    return sources


def _field(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _is_python(language: object) -> bool:
    return not language or not isinstance(language, str) or "python" in language.lower()
