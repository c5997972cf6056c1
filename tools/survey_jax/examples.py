"""Takes calls from the examples in JAX's docstrings: they try arguments that we would not think of."""

from __future__ import annotations

import ast
import doctest
import warnings
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tools.survey_jax.targets import Call, Target
from tools.survey_jax.values import rewrite

MOST_EXAMPLES = 8


def _statements(target: Target) -> list[ast.stmt]:
    found: list[ast.stmt] = []
    with suppress(ValueError, SyntaxError):
        for example in doctest.DocTestParser().get_examples(target.function.__doc__ or ""):
            found += ast.parse(example.source).body
    return found


def _arguments(node: ast.AST, target: Target, names: dict[str, Any]) -> Call | None:
    """The arguments, if `node` calls the target."""
    if not isinstance(node, ast.Call) or eval(ast.unparse(node.func), names) is not target.function:
        return None
    bound = ast.Call(ast.Name("bind"), node.args, node.keywords)
    call: Call = eval(ast.unparse(bound), names | {"bind": target.bind})
    return call


def _is_plain_jax(value: object) -> bool:
    return isinstance(value, jax.Array) and not jnp.issubdtype(value.dtype, jax.dtypes.extended)


def example_calls(target: Target) -> list[Call]:
    """Call this outside any trace. Of an example, only the assignments and imports are run."""
    if target.is_method or not target.may_be_called:
        return []
    names: dict[str, Any] = {"jax": jax, "jnp": jnp, "lax": jax.lax, "np": np}
    calls = []
    with warnings.catch_warnings(action="ignore"):
        for statement in _statements(target):
            for node in ast.walk(statement):
                with suppress(Exception):
                    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
                        calls.append(_arguments(node, target, names))
            if isinstance(statement, ast.Assign | ast.Import | ast.ImportFrom):
                with suppress(Exception):
                    exec(ast.unparse(statement), names)
    return [rewrite(call, np.asarray, _is_plain_jax) for call in calls if call][:MOST_EXAMPLES]
