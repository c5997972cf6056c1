"""JXS704: a function or its inputs cannot be differentiated as asked."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import Site
from jaxstatic_lint.findings import Repair
from jaxstatic_lint.rules.contracts.explaining import explained
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.events.breaches import GradMisuse


@rule("JXS704", GradMisuse)
def check(event: GradMisuse, surroundings: Surroundings) -> Draft | None:
    draft = explained(event, "cannot be differentiated")
    applied = event.cure
    if draft and isinstance(applied, Site) and _unpacks_aux(event):
        # Another call of the same function may expect no auxiliary result.
        is_only_call = getattr(event.site.node, "func", None) is applied.node
        draft.repairs = [Repair("add-has-aux", applied.source.span(applied.node), safe=is_only_call)]
    return draft


def _unpacks_aux(event: GradMisuse) -> bool:
    """Whether the caller already takes the result apart as `has_aux=True` would shape it."""
    statement = event.site.statement
    if not isinstance(statement, ast.Assign) or statement.value is not event.site.node:
        return False
    pair = _pair(statement.targets[0])
    return pair is not None and (not event.transform.endswith("value_and_grad") or _pair(pair[0]) is not None)


def _pair(target: ast.expr) -> list[ast.expr] | None:
    return target.elts if isinstance(target, ast.Tuple | ast.List) and len(target.elts) == 2 else None
