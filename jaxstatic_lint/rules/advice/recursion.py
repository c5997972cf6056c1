"""The cure for a recursion whose exit is a branch of `lax.cond` or `lax.switch`, which trace every branch."""

from __future__ import annotations

from jaxstatic_lint.engine import Function, kind_of
from jaxstatic_lint.rules.advice.remedy import Remedy, repair_at
from jaxstatic_lint.rules.wording import shown
from jaxstatic_lint.tracing.provenance import Trace
from jaxstatic_lint.tracing.values.arrays import Array

AS_LOOP = "rewrite it with `lax.while_loop`"


def traced_branches(function: Function, traces: tuple[Trace, ...]) -> list[Trace]:
    """Those of `traces` that are branches and were entered from inside `function`, each call once."""
    inside = (
        trace
        for trace in traces
        if trace.selector is not None
        and any(site.function and site.function.node is function.node for site in trace.site.chain())
    )
    return list({trace.site.node: trace for trace in reversed(list(inside))}.values())[::-1]


def is_static_choice(branch: Trace) -> bool:
    """Whether Python could choose, once nothing in the test is computed with JAX."""
    selector = branch.selector
    if isinstance(selector, Array):
        return selector.is_direct and all(root.kind == "staged" for root in selector.roots)
    return selector is not None and bool(kind_of(selector))


def with_python_branches(branches: list[Trace]) -> Remedy:
    functions = " and ".join(dict.fromkeys(f"`{shown(branch.name)}`" for branch in branches))
    repairs = [repair_at("untrace-branch", branch.site, branch.site.node)[0] for branch in branches]
    is_possible = all(map(is_static_choice, branches))
    return Remedy(f"branch with Python's `if` instead of {functions}", repairs if is_possible else [])
