import ast
import codecs
import json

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


@pytest.mark.parametrize(
    "metadata", [{"kernelspec": {"language": "julia"}}, {"language_info": {"name": "R"}}]
)
def test_a_notebook_in_another_language_is_empty(metadata):
    assert parse("x <- c(1 2)", **metadata).tree.body == []


def test_a_bom_crlf_and_a_source_in_one_string_change_nothing():
    saved = notebook({"cell_type": "code", "source": "a\nmark"}).replace("\n", "\r\n")
    assert parse_source("/N.IPYNB", codecs.BOM_UTF8 + saved.encode()).text == parse("a\nmark").text


def test_noqa_covers_a_line_of_one_cell():
    source = parse("mark", "%time mark  # noqa: JXS201")
    assert [is_suppressed(source, source.span(node), "JXS201") for node in marks(source)] == [False, True]


@pytest.mark.parametrize(("cell", "row"), [("a\nb c", 2), ("f(\n", 1), ("a\n'''", 2)])
def test_a_syntax_error_names_its_cell(cell, row):
    with pytest.raises(UnreadableError, match="syntax error") as raised:
        parse(MARKDOWN, "fine", cell, "fine")
    assert (raised.value.span.cell, raised.value.span.start.row) == (3, row)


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
