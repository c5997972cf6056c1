"""IPython's syntax to plain Python, keeping every row, and the column of all code that is kept."""

from __future__ import annotations

import ast
import re

from jaxstatic_lint.syntax.errors import TextError
from jaxstatic_lint.syntax.native import parse_natively
from jaxstatic_lint.syntax.scanner import logical_line_end

_CELL_MAGIC = re.compile(r"\s*+%%(\w*+|!)[^\n]*+")
_CELL_MAGICS_THAT_RUN_IN_PLACE = frozenset({"time", "capture", "prun"})

_REST = r"(?:\\\n|[^\n])*+"
_TIMER = r"%(?:time|(?P<scoped>timeit)(?>(?:[ \t]++-(?:[nrp][ \t]*+\d++|[tcqo]++))*))[ \t]++"
_TARGETS = r"\w[\w.,\[\] \t]*+=[ \t]*+"
_TIMED = re.compile(rf"(?P<targets>{_TARGETS})?{_TIMER}(?P<code>[^\n]*+)")
_CAPTURED = re.compile(rf"(?P<targets>{_TARGETS})[!%]{_REST}")
_ESCAPED = re.compile(rf"[!%?]{_REST}|[\w.*\[\]]++\?\??[ \t]*+(?:#[^\n]*+)?$", re.MULTILINE)
_AUTOMAGIC = re.compile(
    r"(?:pip|conda|mamba|uv|cd|ls|pwd|cat|mkdir|rm|cp|mv|env|run|time|timeit|matplotlib|load_ext|autoreload)"
    r"[ \t]++[-\w./~\"'$][^\n]*+"
)
_INDENT = re.compile(r"[ \t\f]*+")

# The analyser cannot know this value, and running it does no harm.
_UNKNOWN_OUTPUT = 'eval("[]")'


def to_python(cell: str) -> str | None:
    """The cell as Python, or None if a cell magic makes it something else."""
    if magic := _CELL_MAGIC.match(cell):
        if magic[1] not in _CELL_MAGICS_THAT_RUN_IN_PLACE and magic[1] != "timeit":
            return None
        body = cell[magic.end() :]
        while (inner := _CELL_MAGIC.match(body)) and inner[1] in _CELL_MAGICS_THAT_RUN_IN_PLACE:
            body = body[inner.end() :]
        if inner:
            return None
        code = "\n" * (cell.count("\n") - body.count("\n")) + _replace_line_magics(body)
        return code if magic[1] != "timeit" or _is_python(code, binds_nothing=True) else None
    return _replace_line_magics(cell)


def _replace_line_magics(cell: str) -> str:
    lines = []
    start = 0
    while start <= len(cell):
        indent = _INDENT.match(cell, start)
        assert indent is not None
        code, end = _logical_line(cell, indent.end())
        lines.append(indent[0] + code + "\n" * (cell.count("\n", start, end) - code.count("\n")))
        start = end + 1
    return "\n".join(lines)


def _logical_line(cell: str, start: int) -> tuple[str, int]:
    """The Python for the logical line at `start`, and where that line ends."""
    # `%timeit` keeps its names to itself, and gives timings where `%time` gives the value.
    if (timed := _TIMED.match(cell, start)) and not (timed["scoped"] and timed["targets"]):
        code = (timed["targets"] or "pass;").ljust(timed.start("code") - start) + timed["code"]
        if _is_python(code, binds_nothing=bool(timed["scoped"])):
            return code, timed.end()
    if captured := _CAPTURED.match(cell, start):
        return captured["targets"] + _UNKNOWN_OUTPUT, captured.end()
    if escaped := _ESCAPED.match(cell, start):
        return "pass", escaped.end()
    end = logical_line_end(cell, start)
    if (command := _AUTOMAGIC.match(cell, start)) and not _is_python(cell[start:end]):
        return "pass", command.end()
    return cell[start:end], end


def _is_python(code: str, *, binds_nothing: bool = False) -> bool:
    try:
        statements = parse_natively(code).body
    except TextError:
        return False
    return not binds_nothing or all(isinstance(statement, ast.Expr | ast.Pass) for statement in statements)
