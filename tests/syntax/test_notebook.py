import ast
import codecs
import json
import os
import subprocess
import sys

import pytest
from syntax_generator import notebook

from jaxstatic_lint.findings import Position, Span
from jaxstatic_lint.syntax.noqa import is_suppressed
from jaxstatic_lint.syntax.source import UnreadableError, parse_source

MARKDOWN = {"cell_type": "markdown", "source": "# Not ( Python"}


def parse(*cells, **metadata):
    return parse_source("/n.ipynb", notebook(*cells, **metadata))


def marks(source):
    return [node for node in ast.walk(source.tree) if isinstance(node, ast.Name) and node.id == "mark"]


def test_spans_count_all_cells_and_restart_their_rows():
    source = parse(MARKDOWN, "a = 1\nb = 2\n", "", "# é\nx = 'é', mark")
    span = source.span(*marks(source))
    assert span == Span("/n.ipynb", Position(2, 10), Position(2, 14), cell=4)
    assert source.line(span) == "x = 'é', mark"
    assert source.lines[source.text_rows(span)[0] - 1] == "x = 'é', mark"


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline\nmark",
        "!echo it's (\nmark",
        "!pip install \\\n   jax\nmark",
        "files = !ls\nmark",
        "a.b, c = %env HOME\nmark",
        "len?\nnp.*load*?\n??len\nmark",
        "if x:\n    !ls\n    %cd ..\nelse:\n    mark",
        "pip install -U jax\nmark",
        "x = (7\n% mark)",
        "x = (7\n!= mark)",
        "x = 7 \\\n% mark",
        'x = f"""\n!{mark}\n"""',
        "time = mark",
        "run if mark else 0",
        "%time y = f('é', mark)",
        "y = %time f(mark)",
        "%timeit -n 10 -r3 f(mark).block_until_ready()",
        "%timeit y = f(\nmark",
        "%%time\n!ls\nmark",
        "\n%%capture out\n%%time\nmark",
        "%%timeit -n 3\nf(mark)",
        "await f(mark)",
        "  a = 1\n  mark",
        "a = 1\r\n!ls\r\nmark",
        "  a = 1\n  if a:\n    b = 2\nmark",
        "#@title Train\n\n%%time\nmark",
        "%%time?\nmark",
        "time f(mark)",
        "table['é'], *rest = %time f(mark)",
        "%time y = \\\n  f(mark)",
        "table[mark] = !ls",
        ">>> if a:\n...     f(mark)\n1",
        "In [9]: a = 1\nIn [10]: if a:\n    ...:     mark",
    ],
)
def test_code_among_magics_keeps_its_place(cell):
    source = parse(cell, "last")
    span = source.span(*marks(source))
    assert span.cell == 1
    assert source.line(span) == cell.splitlines()[span.start.row - 1]
    assert source.line(span)[span.start.column - 1 : span.end.column - 1] == "mark"
    assert source.span(source.tree.body[-1]) == Span("/n.ipynb", Position(1, 1), Position(1, 5), cell=2)


@pytest.mark.parametrize(
    "cell",
    [
        "%%bash\nmark",
        "%%writefile a.py\nmark",
        "%%capture\n%%bash\nmark",
        "#@title Export\n# More\n%%writefile a.py\nmark",
        "%%timeit\nx = mark",
        "%timeit x = mark",
        "t = %timeit -o mark",
        {"cell_type": "raw", "source": "mark"},
        {"cell_type": "code", "source": "mark", "metadata": {"vscode": {"languageId": "sql"}}},
    ],
)
def test_code_that_does_not_run_in_the_notebook_s_namespace_is_left_out(cell):
    source = parse(cell, "mark")
    assert [source.span(node).cell for node in marks(source)] == [2]


def test_the_text_runs_as_a_script():
    cells = ["log = []\nout = !ls", "from __future__ import annotations\ndef f(x: Later): ...", " log += 1,"]
    namespace = {}
    exec(parse(*cells, "log.append('''\n!kept''')", "%time log += 2,").text, namespace)
    assert namespace["log"] == [1, "\n!kept", 2]


BY_IPYTHON = [
    *(
        "!ls",
        "!!ls",
        "%pwd",
        "?",
        "??len",
        "len??",
        "%time?",
        "a.b[-1]?",
        "x = np.*load*?",
        "!echo 'a \\\n b",
    ),
    *(",print a b", ";print it's", "/print 1 2", "%time", "%time !ls", "%time for i in x: f(i)", "!echo (("),
    *("a, *b = !ls", "(a, b) = !ls -l", "[a, b] = %sx ls", "a['=', f(k=1)] = %pwd", "a: list = !ls"),
    *("a = \\\n  !ls", "(a,\n b) = !ls", "for i in x: a = !ls", "if a == b: c = %pwd", "a=!echo it's"),
    *("a = b % c", "a = f'{b=!r}'", "a = '?'", "a = 1  # why?", "a = '''\n>>> b\n!c\n'''", "...", "ls = 1"),
]
SETTINGS = {
    "alone": lambda lines: lines,
    "among code": lambda lines: ["", "a = [1,", "2]", *lines, "# end", "b = 2"],
    "in a block": lambda lines: ["def f():", *(f"    {line}" for line in lines)],
    "indented": lambda lines: [f"\t{line}" for line in lines],
    "with prompts": lambda lines: [f">>> {lines[0]}", *(f"... {line}" for line in lines[1:]), "3"],
    "with numbers": lambda lines: [f"In [1]: {lines[0]}", *(f"   ...: {line}" for line in lines[1:])],
}


def bound_names(tree):
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return sorted(node.id for node in names if isinstance(node.ctx, ast.Store))


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_what_ipython_accepts_is_accepted_and_binds_the_same_names(setting):
    from IPython.core.inputtransformer2 import TransformerManager

    compared = 0
    for sample in BY_IPYTHON:
        cell = "\n".join(setting(sample.split("\n")))
        try:
            expected = ast.parse(TransformerManager().transform_cell(cell))
        except SyntaxError:
            continue
        source = parse(cell)
        assert (source.broken_cells(), bound_names(source.tree)) == ([], bound_names(expected)), cell
        compared += 1
    assert compared > 25


def test_each_of_ipython_s_line_magics_works_without_its_percent_sign(tmp_path):
    program = "from IPython import InteractiveShell as S; print(*S().magics_manager.magics['line'])"
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    names = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()
    assert "timeit" in names
    assert parse(*(f"{name} {{folder}} *.npy" for name in names)).broken_cells() == []


@pytest.mark.parametrize("name", ["python3", "conda-env-jax-py", "rl", "iris", "c-elegans"])
def test_a_python_kernel_may_have_any_name(name):
    assert marks(parse("mark", kernelspec={"name": name}))


@pytest.mark.parametrize(
    "metadata",
    [
        {"kernelspec": {"language": "julia"}},
        {"language_info": {"name": "R"}},
        *({"kernelspec": {"name": name}} for name in ("ir", "julia-1.10", "xcpp17", ".net-csharp")),
    ],
)
def test_a_notebook_in_another_language_is_empty(metadata):
    assert parse("x <- c(1 2)", **metadata).tree.body == []


def test_a_bom_crlf_and_a_source_in_one_string_change_nothing():
    saved = notebook({"cell_type": "code", "source": "a\nmark"}).replace("\n", "\r\n")
    assert parse_source("/N.IPYNB", codecs.BOM_UTF8 + saved.encode()).text == parse("a\nmark").text


def test_noqa_covers_a_line_of_one_cell():
    source = parse("mark", "%time mark  # noqa: JXS201")
    assert [is_suppressed(source, source.span(node), "JXS201") for node in marks(source)] == [False, True]


@pytest.mark.parametrize(
    ("cell", "row"),
    [
        ("a\nb c", 2),
        ("f(\n", 1),
        ("a\n'''", 2),
        ("  a\n  b c", 2),
        ("a\n\0", 2),
        ("if a:", 1),
        ("-" * 5000 + "a", 1),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_broken_cell_is_named_and_hides_no_other(cell, row):
    source = parse(MARKDOWN, "mark", cell, "  mark", cell, "mark")
    places = [(error.span.cell, error.span.start.row) for error in source.broken_cells()]
    assert places == [(3, row), (5, row)]
    assert sorted(source.span(node).cell for node in marks(source)) == [2, 4, 6]


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ("", "not valid JSON"),
        ('{"cells": [\n<<<<<<< HEAD', "not valid JSON"),
        ("[" * 200_000, "nested too deeply"),
        ("[]", "no list of `cells`"),
        ('{"cells": {}}', "no list of `cells`"),
        ('{"worksheets": []}', "format 3"),
        (json.dumps({"cells": [MARKDOWN, 3]}), "cell 2 of the notebook has no `cell_type`"),
        (json.dumps({"cells": [{"cell_type": "code", "source": [1]}]}), "`source` of cell 1"),
        (b'{"cells": "\xff"}', "not valid utf-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_notebook_is_unreadable(document, reason):
    with pytest.raises(UnreadableError, match=reason):
        parse_source("/n.ipynb", document)
