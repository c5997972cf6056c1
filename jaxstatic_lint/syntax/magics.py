"""IPython's syntax to plain Python, keeping every row, and the column of all code that is kept."""

from __future__ import annotations

import ast
import re

from jaxstatic_lint.syntax.errors import TextError
from jaxstatic_lint.syntax.native import parse_natively
from jaxstatic_lint.syntax.scanner import CLOSERS, OPENERS, logical_line_end, tokens

# Colab allows comments, such as its `#@title`, before a cell magic. `%%name?` only asks for help.
_CELL_MAGIC = re.compile(r"(?>(?:\s*+#[^\n]*+)*)\s*+%%(!|\w*+)(?!\?)[^\n]*+")
_CELL_MAGICS_THAT_RUN_IN_PLACE = frozenset({"time", "capture", "prun"})

_REST = r"(?>(?:\\\n|[^\n])*)"
_TIMED = re.compile(
    rf"%?(?:time|(?P<scoped>timeit)(?>(?:[ \t]++-(?:[nrp][ \t]*+\d++|[tcqo]++))*))[ \t]++(?P<code>{_REST})"
)
_COMMAND = re.compile(_REST)
_ESCAPES = tuple("!%?,;/")
_OUTPUT_FOLLOWS = re.compile(r"(?>(?:[ \t\f]|\\\n)*)(?=[!%])")
_WORD_WITH_ARGUMENTS = re.compile(r"(\w++)[ \t]++[^=,\s]")
_INDENT = re.compile(r"[ \t\f]*+")

_PYTHON_PROMPT_USED = re.compile(r"[ \t]*+>>>")
_PYTHON_PROMPT = re.compile(r"^[ \t]*+(?:>>>|\.\.\.)[ \t]?", re.MULTILINE)
_IPYTHON_PROMPT = re.compile(r"^(?:(?:(?:\[nav\]|\[ins\])? )?In \[\d++\]: |[ \t]*+\.{3,}+: ?)", re.MULTILINE)

#: IPython's line magics and aliases, and those of common extensions. They all work without their `%`.
_LINE_MAGICS = """
    aimport alias alias_magic autoawait autocall automagic autoreload autosave bookmark cat cd clear code_wrap
    colors conda config connect_info copy cp ddir debug dhist dirs doctest_mode echo ed edit env gui hist
    history killbgscripts ldir less lf lk ll load load_ext loadpy logoff logon logstart logstate logstop ls
    lsmagic lx macro magic mamba man matplotlib micromamba mkdir more mv notebook page pastebin pdb pdef pdoc
    pfile pinfo pinfo2 pip popd pprint precision prun psearch psource pushd pwd pycat pylab quickref recall
    rehashx reload_ext ren rep rerun reset reset_selective rm rmdir run save sc set_env shell store sx system
    tb tensorboard tensorflow_version time timeit unalias unload_ext uv who who_ls whos xdel xmode
"""
_AUTOMAGICS = frozenset(_LINE_MAGICS.split())

# The analyser cannot know this value, and running it does no harm.
_UNKNOWN_OUTPUT = 'eval("[]")'


def to_python(cell: str) -> str | None:
    """The cell as Python, or None if a cell magic makes it something else."""
    body = cell = _blank_prompts(cell)
    is_scoped = False
    while magic := _CELL_MAGIC.match(body):
        is_scoped |= magic[1] == "timeit"
        if magic[1] not in _CELL_MAGICS_THAT_RUN_IN_PLACE and magic[1] != "timeit":
            return None
        body = body[magic.end() :]
    code = "\n" * (cell.count("\n") - body.count("\n")) + _replace_line_magics(body)
    return code if not is_scoped or _is_python(code, binds_nothing=True) else None


def first_indent(code: str) -> str:
    """The indentation of the first statement."""
    line = next((line for line in code.split("\n") if line.strip()[:1] not in ("", "#")), "")
    return line[: len(line) - len(line.lstrip())].rpartition("\f")[2]


def _margin(width: int) -> str:
    """Takes up columns without indenting, since Python counts indentation anew after a form feed."""
    return " " * (width - 1) + "\f"


def _blank_prompts(cell: str) -> str:
    """A pasted session has prompts. Those inside a string, such as a doctest's, are the user's text."""
    prompts: list[re.Pattern[str]] = []
    start = 0
    while start < len(cell) and not prompts:
        if _PYTHON_PROMPT_USED.match(cell, start):
            prompts.append(_PYTHON_PROMPT)
        start = _logical_line(cell, _after_indent(cell, start))[1] + 1
    if any(map(_IPYTHON_PROMPT.match, cell.lstrip().split("\n", 2)[:2])):
        prompts.append(_IPYTHON_PROMPT)
    for prompt in prompts:
        cell = prompt.sub(lambda found: _margin(len(found[0])), cell)
    return cell


def _after_indent(cell: str, start: int) -> int:
    indent = _INDENT.match(cell, start)
    assert indent is not None
    return indent.end()


def _replace_line_magics(cell: str) -> str:
    lines = []
    start = 0
    while start <= len(cell):
        first = _after_indent(cell, start)
        code, end = _logical_line(cell, first)
        lines.append(cell[start:first] + code + "\n" * (cell.count("\n", start, end) - code.count("\n")))
        start = end + 1
    # Colab's IPython takes the first line's indentation from the lines that have it, and leaves the others.
    indent = first_indent("\n".join(lines))
    if indent and any(line.strip()[:1] not in ("", "#") and not first_indent(line) for line in lines):
        lines = [_margin(len(indent)) + ln[len(indent) :] if ln.startswith(indent) else ln for ln in lines]
    return "\n".join(lines)


def _logical_line(cell: str, start: int) -> tuple[str, int]:
    """The Python for the logical line at `start`, and where that line ends."""
    if cell.startswith(_ESCAPES, start):
        return _command(cell, start, start)
    word = _WORD_WITH_ARGUMENTS.match(cell, start)
    if word and word[1] in _AUTOMAGICS:
        line = cell[start : logical_line_end(cell, start)]
        if not _is_python(line) and not _is_python(_python_line(cell, start)[0]):
            return _command(cell, start, start)
    return _python_line(cell, start)


def _python_line(cell: str, start: int) -> tuple[str, int]:
    """It may still assign a command's output, or end in the `?` that asks for help."""
    depth, last, end = 0, "", len(cell)
    for token, after in tokens(cell, start):
        if token == "\n":
            end = after - 1
            break
        if token == "=" and not depth and (gap := _OUTPUT_FOLLOWS.match(cell, after)):
            return _command(cell, start, gap.end())
        depth = max(depth + (token in OPENERS) - (token in CLOSERS), 0)
        last = token
    return "pass" if last == "?" and not depth else cell[start:end], end


def _command(cell: str, start: int, escape: int) -> tuple[str, int]:
    """For a magic or a shell command at `escape`. Any text from `start` up to it assigns its output."""
    targets = cell[start:escape]
    # `%timeit` keeps its names to itself, and gives timings where `%time` gives the value.
    if (timed := _TIMED.match(cell, escape)) and not (timed["scoped"] and targets):
        code = (targets or "pass;").ljust(timed.start("code") - start) + timed["code"]
        if _is_python(code, binds_nothing=bool(timed["scoped"])):
            return code, timed.end()
    command = _COMMAND.match(cell, escape)
    assert command is not None
    return targets + _UNKNOWN_OUTPUT if targets else "pass", command.end()


def _is_python(code: str, *, binds_nothing: bool = False) -> bool:
    try:
        statements = parse_natively(code).body
    except TextError:
        return False
    return not binds_nothing or all(isinstance(statement, ast.Expr | ast.Pass) for statement in statements)
