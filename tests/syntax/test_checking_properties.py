"""Seeded fuzzing of the whole check, fixes included. Set `FUZZ_SCALE=100` for a long run."""

import ast
import os
import random

import pytest
from fixture_files import all_fixtures
from syntax_generator import damaged, random_module

from jaxstatic_lint import check_source
from jaxstatic_lint.fixes import apply_fixes

SEEDS = range(int(os.environ.get("FUZZ_SCALE", "1")))
PROGRAMS = [item.script.read_text(encoding="utf-8") for item in all_fixtures() if item.code != "JXS901"]
# The generator's names are given values that the models know.
JITTED = """\
import jax, jax.numpy as jnp
@jax.jit
def f(a, b: jax.Array, é=2, *, match=jnp.zeros, type=jax.vmap, 名=[1, 2]):
    pass
"""


def generated(rng):
    function = ast.parse(JITTED)
    while True:
        try:
            function.body[-1].body = ast.parse(random_module(rng)).body
            return ast.unparse(function)
        except SyntaxError:
            continue


def slots(tree):
    """Each statement and each expression that is read, with the node or list that holds it."""
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            members = enumerate(value) if isinstance(value, list) else [(field, value)]
            for key, node in members:
                is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
                if (
                    isinstance(node, ast.stmt | ast.expr)
                    and is_read
                    and not isinstance(parent, ast.JoinedStr)
                ):
                    yield (value if isinstance(value, list) else vars(parent)), key, node


def mutated(rng):
    """A fixture in which a few nodes give way to others: its own, another fixture's or generated ones."""
    text = rng.choice(PROGRAMS)
    tree = ast.parse(text)
    for _ in range(rng.randint(1, 4)):
        holder, key, old = rng.choice(list(slots(tree)))
        donor = rng.choice([text, text, rng.choice(PROGRAMS), generated(rng)])
        kind = ast.stmt if isinstance(old, ast.stmt) else ast.expr
        holder[key] = rng.choice([node for _, _, node in slots(ast.parse(donor)) if isinstance(node, kind)])
    try:
        return ast.unparse(tree)
    except ValueError:
        return text


def cut(rng):
    return damaged(rng.choice(PROGRAMS), rng).replace("\ud800", "")


def codes_after_checking(text, path):
    result = check_source(text, path)
    assert not result.failures, f"{text}\n{result.failures[0].details}"
    fixes = [finding.fix for finding in result.findings if finding.fix]
    assert apply_fixes(fixes, lambda _: text.encode()).problems == (), text
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("make", [generated, mutated, cut])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_program_causes_an_internal_fault_or_a_fix_that_does_not_parse(seed, make, tmp_path):
    rng = random.Random(seed)
    codes = {code for _ in range(150) for code in codes_after_checking(make(rng), tmp_path / "a.py")}
    assert codes - {"JXS901"}, "the programs must reach the rules"
