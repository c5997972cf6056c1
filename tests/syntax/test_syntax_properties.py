"""Seeded fuzzing. Set `FUZZ_SCALE=100` for a long run."""

import ast
import json
import os
import random

import pytest
from lowering_oracle import assert_lowers_like_cpython
from syntax_generator import damaged, notebook, random_module

from jaxstatic_lint.syntax.noqa import is_suppressed
from jaxstatic_lint.syntax.source import UnreadableError, parse_source

SEEDS = range(int(os.environ.get("FUZZ_SCALE", "1")))


def read_or_refuse(path, content):
    """Whatever is read has spans that lead back into the file."""
    try:
        source = parse_source(path, content)
    except UnreadableError as error:
        assert error.reason
        assert min(error.span.start.row, error.span.start.column) >= 1
        return "refused"
    for statement in ast.walk(source.tree):
        if isinstance(statement, ast.stmt):
            span = source.span(statement)
            assert span.start.column <= len(source.line(span)) + 1
            assert not is_suppressed(source, span, "JXS201")
    return "read"


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_syntax_lowers_to_cpython_s_tree(seed):
    rng = random.Random(seed)
    compared = 0
    for _ in range(400):
        text = random_module(rng)
        try:
            ast.parse(text)
        except SyntaxError:
            continue
        assert_lowers_like_cpython(text)
        compared += 1
    assert compared > 200


@pytest.mark.parametrize("prefix", ["# noqa: E1\n", "t'{a}'  # noqa: E1\n"], ids=["cpython", "libcst"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_is_read_or_refused(seed, prefix):
    rng = random.Random(seed)
    texts = (prefix + damaged(random_module(rng), rng) for _ in range(300))
    contents = (text.encode("utf-8", "surrogatepass") if rng.random() < 0.5 else text for text in texts)
    assert {read_or_refuse("/a.py", content) for content in contents} == {"read", "refused"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_notebook_is_read_or_refused(seed):
    rng = random.Random(seed)
    outcomes = set()
    for _ in range(300):
        magic = rng.choice(["!ls\n", "%time ", "%%time\n", "x = %", "a?\n", " "])
        cell = magic + random_module(rng)
        document = json.loads(
            notebook(rng.choice([cell, damaged(cell, rng)]), "b", kernelspec={"language": "python"})
        )
        if rng.random() < 0.4:
            owner = rng.choice([document, document["cells"][0], document["metadata"]])
            owner[rng.choice(list(owner))] = rng.choice([None, 1, "a", [], [[]], {}, {"language": []}])
        text = json.dumps(document)
        outcomes.add(read_or_refuse("/n.ipynb", damaged(text, rng) if rng.random() < 0.2 else text))
    assert outcomes == {"read", "refused"}
