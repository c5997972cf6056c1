import ast
import sysconfig
from pathlib import Path

import pytest
from lowering_oracle import assert_lowers_like_cpython

from jaxstatic_lint.syntax.source import UnreadableError, parse_source

# Each holds the name `mark` once.
NEWER_SYNTAX = {
    "695 function": "def f[T: int, *Ts, **P](é: T) -> T:\n    return é, mark",
    "695 class": "class A[T](mark): ...",
    "695 alias": "type A[T] = dict[T, mark]",
    "696": "def f[\n    T = int, *Ts = *tuple[int]\n](x): mark",
    "701 quotes": 'f"é{d["é"]:{mark}} {"\\n".join(x)}"',
    "701 lines": 'f"{\n  a  # comment\n + mark\n}"',
    "750": "x = t'é{a!r:>{mark}}' rt'\\d'",
    "758": "try: pass\nexcept A, mark: pass",
    "758 star": "try: pass\nexcept* A, mark: pass",
}


@pytest.mark.parametrize("name", ["dataclasses.py", "traceback.py", "asyncio/taskgroups.py", "shlex.py"])
def test_the_standard_library_lowers_to_cpython_s_tree(name):
    assert_lowers_like_cpython(Path(sysconfig.get_path("stdlib"), name).read_text(encoding="utf-8"))


@pytest.mark.parametrize("suffix", ["", "\nt''"], ids=["alone", "with a t-string"])
@pytest.mark.parametrize("text", NEWER_SYNTAX.values(), ids=NEWER_SYNTAX)
def test_newer_syntax_is_read_with_exact_positions(text, suffix):
    source = parse_source("/a.py", text + suffix)
    (mark,) = [node for node in ast.walk(source.tree) if getattr(node, "id", "") == "mark"]
    span = source.span(mark)
    assert source.line(span)[span.start.column - 1 : span.end.column - 1] == "mark"
    # The compiler checks that every node has the fields and positions that this Python demands.
    compile(source.tree, "a.py", "exec")


def test_a_template_string_is_not_taken_for_a_formatted_one():
    assert not isinstance(parse_source("/a.py", "t'{x:.2f}'").tree.body[0].value, ast.JoinedStr)


def test_a_mistake_after_newer_syntax_is_reported_where_it_is():
    with pytest.raises(UnreadableError, match="syntax error") as raised:
        parse_source("/a.py", "x = t'{a}'\n\ny = 1 1\n")
    assert raised.value.span.start.row == 3


@pytest.mark.parametrize("first_line", ["x = t''", "# t'looks new'"])
@pytest.mark.parametrize(
    "mistake",
    [
        "t'' ''",
        "f() = 1",
        "del 1",
        "'a' b'b'",
        "f(a=1, b)",
        "'\\N{nope}'",
        "try: pass\nexcept A, B as c: pass",
    ],
)
def test_mistakes_are_not_let_through(first_line, mistake):
    with pytest.raises(UnreadableError, match="syntax error"):
        parse_source("/a.py", f"{first_line}\n{mistake}\n")
