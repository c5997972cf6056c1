"""Limits on size and nesting, far above real code and below where a parser or the engine gives way."""

from __future__ import annotations

import ast
from itertools import accumulate

from jaxstatic_lint.syntax.errors import TextError

MAX_CODE_SIZE = 4_000_000
MAX_NOTEBOOK_SIZE = 200_000_000
MAX_DEPTH = 2_000

TOO_DEEP = f"the code is nested more than {MAX_DEPTH:,} levels deep (each operator or `elif` adds a level)"


def check_size(content: bytes | str, limit: int, what: str) -> None:
    if len(content) > limit:
        raise TextError(f"{what} is larger than the limit of {limit // 1_000_000} MB")


def check_depth(tree: ast.Module, lines: list[str]) -> ast.Module:
    """Pass `tree` on. A level takes at least a character, so only nodes with a long text are entered."""
    ends = [0, *accumulate(map(len, lines))]
    pending: list[tuple[ast.AST, int, int]] = [(tree, 0, 1)]
    while pending:
        parent, depth, row = pending.pop()
        if depth > MAX_DEPTH:
            raise TextError(TOO_DEEP, row)
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.stmt | ast.expr):
                decorators = getattr(node, "decorator_list", None)
                first = decorators[0].lineno if decorators else node.lineno
                if depth + ends[node.end_lineno or first] - ends[first - 1] >= MAX_DEPTH:
                    pending.append((node, depth + 1, first))
            elif node._fields:
                pending.append((node, depth + 1, row))
    return tree
