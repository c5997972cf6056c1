import ast
import codecs
import subprocess
import sys
import warnings

import pytest

from jaxstatic_lint.findings import Position, Span
from jaxstatic_lint.syntax.source import UnreadableError, parse_source

CLEAN = "# header\n\ndef f(é):\n    return 'ü' + é"
LATIN_1 = CLEAN.replace("# header", "# -*- coding: latin-1 -*-")
VARIANTS = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "bom and coding line": codecs.BOM_UTF8 + CLEAN.replace("header", "coding: UTF-8").encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "lone cr": CLEAN.replace("\n", "\r").encode(),
    "latin-1": LATIN_1.encode("latin-1"),
    "coding on the second line": CLEAN.replace("\n\n", "\n# vim: fileencoding=cp1252\n").encode("cp1252"),
    "emacs suffix": CLEAN.replace("header", "coding: utf-8-unix").encode(),
    "late coding line": (CLEAN + "\n# coding: ascii").encode(),
    "form feed": CLEAN.replace("\n\n", "\n\f\n").encode(),
    "line separator in a comment": CLEAN.replace("header", "a\u2028b\x85c").encode(),
    "buffer with bom": "\ufeff" + CLEAN,
    "buffer with coding line": LATIN_1,
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_a_file_reads_the_same_however_it_was_saved(content):
    source = parse_source("/a.py", content)
    total = source.tree.body[0].body[0].value
    span = source.span(total.right)
    assert span == Span("/a.py", Position(4, 18), Position(4, 19))
    assert source.line(span) == "    return 'ü' + é"
    assert source.segment(total) == "'ü' + é"
    assert source.text_rows(span) == (4, 4)


def test_a_span_and_a_segment_may_cover_several_lines():
    source = parse_source("/a.py", "é = f('é',\n      'é')  # no\ny = 1\n")
    first, second = source.tree.body
    assert source.segment(first.value) == "f('é',\n      'é')"
    assert source.span(first.value, second) == Span("/a.py", Position(1, 5), Position(3, 6))


@pytest.mark.parametrize(
    ("content", "reason", "position"),
    [
        (b"x = 1\ny = (\n", "syntax error: '(' was never closed", (2, 5)),
        ("é = 'é' $ 1\n".encode(), "syntax error", (1, 9)),
        (b"if x:\r\n\ta\r\n        b\r\n", "inconsistent use of tabs", (3, 1)),
        (b"\n\nx = 1\ry = 'caf\xe9'\n", "byte 0xe9 is not valid utf-8", (4, 9)),
        (b"# caf\xe9\n", "save the file as UTF-8", (1, 1)),
        (b"#!/bin/python\n# coding: klingon\n", "unknown encoding: klingon", (1, 1)),
        (b"# coding: rot13\n", "'rot13' is not a text encoding", (1, 1)),
        (codecs.BOM_UTF8 + b"# coding: latin-1\n", "encoding problem", (1, 1)),
        ("x = 1\n".encode("utf-16"), "save the file as UTF-8", (1, 1)),
        (b"x = 1\ny\0 = 2\n", "NUL", (2, 2)),
        (b"\x89PNG\r\n\x1a\n\0\0", "cannot be decoded", (1, 1)),
        ("x = '\ud800'", "surrogate", (1, 6)),
    ],
)
def test_an_unreadable_file_gets_its_cause_and_place(content, reason, position):
    with pytest.raises(UnreadableError) as raised:
        parse_source("/a.py", content)
    assert reason in raised.value.reason
    assert raised.value.span == Span("/a.py", Position(*position), Position(*position))


@pytest.mark.parametrize("action", ["error", "always"])
def test_the_parser_s_warnings_stay_inside(action):
    with warnings.catch_warnings(record=True, action=action) as caught:
        source = parse_source("/a.py", "x = '\\d'\ny = 1if x else 2\n")
    assert [type(statement) for statement in source.tree.body] == [ast.Assign, ast.Assign]
    assert caught == []


def test_ordinary_files_and_plain_mistakes_do_not_load_libcst():
    program = """
import sys
import jaxstatic_lint.fixes
from jaxstatic_lint.syntax.source import UnreadableError, parse_source
parse_source("/a.py", "x = f'{1}'")
try:
    parse_source("/a.py", "def f(:")
except UnreadableError:
    print("libcst" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
