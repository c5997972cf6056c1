"""Reads the place where a transform is applied: which transform, to what, with which keywords."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import NamedTuple

from jaxstatic_lint.fixes.draft import NoFixError
from jaxstatic_lint.syntax.names import Function, Names

PARTIAL = "functools.partial"


class Keywords(NamedTuple):
    """How a transform takes its static markings. `names` is empty if it takes numbers only."""

    numbers: str
    names: str = ""
    infers: bool = True


_JIT = Keywords("static_argnums", "static_argnames")
_NUMBERS_ONLY = Keywords("static_argnums")
_PMAP = Keywords("static_broadcasted_argnums")
_KEYWORDS = {
    **dict.fromkeys(["jax.jit", "jax.experimental.pjit.pjit", "flax.nnx.jit"], _JIT),
    "flax.linen.jit": _JIT._replace(infers=False),
    **dict.fromkeys(["jax.pmap", "flax.nnx.pmap"], _PMAP),
    **dict.fromkeys(
        [
            "jax.checkpoint",
            "jax.remat",
            "jax.ad_checkpoint.checkpoint",
            "jax.ad_checkpoint.remat",
            "jax.make_jaxpr",
            "flax.linen.checkpoint",
            "flax.linen.remat",
            "flax.nnx.remat",
        ],
        _NUMBERS_ONLY,
    ),
    **dict.fromkeys(["jax.custom_jvp", "jax.custom_vjp"], Keywords("nondiff_argnums")),
}


@dataclass(frozen=True)
class Site:
    """`function` is the transformed definition if it is in plain sight.

    `hides_signature`: a user's wrapper lies between, through which the transform may not see names.
    """

    node: ast.expr
    transform: str
    keywords: Keywords
    is_decorator: bool
    function: Function | None
    hides_signature: bool

    @property
    def positional_parameters(self) -> list[str]:
        arguments = self.function.args if self.function else None
        return [p.arg for p in (*arguments.posonlyargs, *arguments.args)] if arguments else []


def read_site(names: Names, node: ast.expr) -> Site:
    parent = names.parents[node]
    decorators: list[ast.expr] = getattr(parent, "decorator_list", [])
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    transform, operands = names.qualified(call.func), call.args
    if transform == PARTIAL and operands:
        transform, operands = names.qualified(operands[0]), operands[1:]
    if len(operands) > 1 or any(keyword.arg is None for keyword in call.keywords):
        raise NoFixError  # The markings may be among those.
    operands = operands or [keyword.value for keyword in call.keywords if keyword.arg in ("fun", "f")]
    if not operands and isinstance(parent, ast.Call) and parent.func is node and call is node:
        operands = parent.args
    if node in decorators:
        function = names.function(parent)
        wrappers = decorators[decorators.index(node) + 1 :]
    elif operands:
        function = names.function(operands[0])
        wrappers = [part for part in ast.walk(operands[0]) if isinstance(part, ast.Call) and not function]
        wrappers += getattr(function, "decorator_list", [])
    else:
        raise NoFixError  # A factory that is kept in a variable may serve other functions too.
    hides_signature = not all(_keeps_signature(names, wrapper) for wrapper in wrappers)
    return Site(node, transform, _keywords(transform, call), node in decorators, function, hides_signature)


def _keeps_signature(names: Names, wrapper: ast.expr) -> bool:
    name = names.qualified(wrapper.func if isinstance(wrapper, ast.Call) else wrapper)
    return name.startswith(("jax.", "functools."))


def _keywords(transform: str, call: ast.Call) -> Keywords:
    """A wrapper that we do not know is given only the keywords that it already gets."""
    if transform in _KEYWORDS:
        return _KEYWORDS[transform]
    given = {keyword.arg for keyword in call.keywords}
    return Keywords(_JIT.numbers if _JIT.numbers in given else "", _JIT.names if _JIT.names in given else "")
