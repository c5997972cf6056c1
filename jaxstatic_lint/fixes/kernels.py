"""Loads from and stores to the Refs of a Pallas kernel."""

from __future__ import annotations

import ast

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.fixes.draft import Draft, NoFixError


def load_ref(draft: Draft, repair: Repair) -> str:
    ref = draft.find(repair.target, ast.Name)
    draft.replace_text(ref, f"{ref.id}[...]")
    return f"Load `{ref.id}`"


def store_result(draft: Draft, repair: Repair) -> str:
    """Only where the last parameter is the one Ref that the kernel never touches."""
    statement = draft.find(repair.target, ast.Return)
    kernel, value = draft.names.parents[statement], statement.value
    if not isinstance(kernel, ast.FunctionDef) or kernel.body[-1] is not statement or kernel.args.vararg:
        raise NoFixError
    refs = kernel.args.args
    unused = [ref for ref in refs if not draft.names.references(ref, ref.arg)]
    if value is None or isinstance(value, ast.Tuple) or not unused or unused != refs[-1:]:
        raise NoFixError
    draft.replace_text(
        statement, f"{unused[0].arg}[...] = {draft.text(statement).removeprefix('return').lstrip()}"
    )
    return f"Store the result in `{unused[0].arg}`"
