"""The real flake8 is the oracle: each undefined name is an F821 that a comment may silence."""

import ast
import subprocess
import sys

from jaxstatic_lint.syntax.noqa import is_suppressed
from jaxstatic_lint.syntax.source import parse_source

COMMENTS = [
    "", "# noqa", "#noqa", "#  noqa", "# NOQA", "# noqa:F821", "# noqa: F821", "# noqa:  E1", "# noqa : E1",
    "# noqa: E501", "# noqa: E501,F821", "# noqa: E501 F821", "# noqa: E501, F8", "# noqa: f821", "# noqa: F",
    "# noqa: E", "# noqa: F8210", "# noqa: E501F821", "# noqa: E501 because F821", "# noqa:\tE1", "# noqable",
    "# type: ignore # noqa: F821", "# noqa: E1 # noqa: F821", "# flake8: noqa",
]  # fmt: skip
LAYOUTS = [
    "x  {}\n",
    "print(  {}\n    x,\n)\n",
    "print(\n    x,  {}\n    x,\n)\n",
    "print(x,\n      x)  {}\n",
    "x + \\\n    x  {}\n",
    'print(x, """\n""", x)  {}\n',
    'print(x, """{}\nF821 """)\n',
    "print(x, '{}')\n",
    "{}\nx\n",
    "if x:\n    x  {}\n\f\nx\n",
]
FILE_COMMENTS = [
    "# flake8: noqa", "    # flake8:noqa", "# FLAKE8=NOQA", "# flake8: noqa: E501", "#flake8: noqa",
    "# flake8 : noqa", "pass  # flake8: noqa", "# flake8:\nnoqa = 1",
    "'''\n# flake8: noqa\n'''", "# ruff: noqa",
]  # fmt: skip


def test_suppression_agrees_with_flake8(tmp_path):
    texts = [layout.format(comment) for layout in LAYOUTS for comment in COMMENTS]
    texts += [f"x\n{comment}\nx\n" for comment in FILE_COMMENTS]
    texts += ["x\nx  # noqa", "x  # noqa\r\nx\r\n", "x\rx  # noqa\r", "\ufeff# flake8: noqa\nx\n"]
    reported, silenced = set(), 0
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.py").write_bytes(text.encode())
        source = parse_source(f"{number}.py", text.encode())
        for span in [source.span(node) for node in ast.walk(source.tree) if getattr(node, "id", "") == "x"]:
            if is_suppressed(source, span, "F821"):
                silenced += 1
            else:
                reported.add(f"{number}.py:{span.start.row}:{span.start.column}")
    options = ["--isolated", "--jobs=1", "--select=F821", "--format=%(path)s:%(row)d:%(col)d"]
    command = [sys.executable, "-m", "flake8", *options, *(path.name for path in tmp_path.iterdir())]
    flake8 = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert reported == set(flake8.stdout.split()), flake8.stderr
    assert silenced > 100
