"""JXS301: Python branches on a tracer."""

from __future__ import annotations

import ast

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import is_ordinary, traced_draft
from jaxstatic_lint.rules.wording import written
from jaxstatic_lint.tracing.events import ValueNeeded

_BUILTINS = {
    "min": "use `jnp.minimum` or `jnp.min`",
    "max": "use `jnp.maximum` or `jnp.max`",
    "any": "use `jnp.any`",
    "all": "use `jnp.all`",
    "sorted": "use `jnp.sort`",
    "bool": "keep it as an array, with `.astype(bool)` if need be",
}


def _advice(node: ast.AST, statement: ast.AST) -> str:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _BUILTINS:
        return _BUILTINS[node.func.id]
    if isinstance(statement, ast.Assert):
        return "check it outside the trace, or with `jax.experimental.checkify`"
    if isinstance(statement, ast.While):
        return "use `lax.while_loop`"
    is_chained = isinstance(node, ast.Compare) and len(node.ops) > 1
    logic = (parent for parent in ast.walk(statement) if isinstance(parent, ast.BoolOp | ast.UnaryOp))
    if not isinstance(statement, ast.If) and (
        is_chained or any(node in ast.iter_child_nodes(p) for p in logic)
    ):
        return "combine traced conditions with `&`, `|` and `~`"
    return "use `jnp.where` or `lax.cond`"


@rule("JXS301", ValueNeeded)
def check(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    if event.use != "condition" or not is_ordinary(event):
        return None
    advice = _advice(event.site.node, event.site.statement)
    if "lax.cond" in advice and any("pallas" in root.trace.name for root in event.value.roots):
        advice = "use `pl.when` or `jnp.where`"
    message = f"Python needs the truth of traced value {written(event.site)}"
    draft = traced_draft(event, surroundings, message, "has no value while tracing", advice)
    draft.raises_text = "TracerBoolConversionError: Attempted boolean conversion of traced array"
    return draft
