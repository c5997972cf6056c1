"""JXS501: an item of a JAX array is assigned."""

from __future__ import annotations

import ast

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import written
from jaxstatic_lint.tracing.events import ItemAssigned

_METHODS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}


@rule("JXS501", ItemAssigned)
def check(event: ItemAssigned, surroundings: Surroundings) -> Draft | None:
    site = event.site
    node, statement = site.node, site.statement
    if event.entry.fragile or not isinstance(node, ast.Subscript):
        return None
    array, index = (written(site, part).strip("`") for part in (node.value, node.slice))
    method = _METHODS.get(type(statement.op), "set") if isinstance(statement, ast.AugAssign) else "set"
    advice = f"make an updated copy: `{array} = {array}.at[{index}].{method}(...)`"
    draft = Draft(
        site, f"`{array}` is a JAX array, which cannot be changed in place", "assigns to an item", advice
    )
    draft.raises_text = "TypeError: JAX arrays are immutable"
    # Only an argument may have been something that can be changed, before it was traced.
    draft.roots = event.value.roots[:1] if event.value.is_direct else ()
    draft.repairs = [Repair("use-at-set", site.source.span(statement))]
    return draft
