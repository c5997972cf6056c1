"""JXS203: the shape of a result would depend on traced data."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import is_ordinary
from jaxstatic_lint.rules.wording import shown, written
from jaxstatic_lint.tracing.events import ValueNeeded


@rule("JXS203", ValueNeeded)
def check(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    if event.use not in ("mask", "size") or not is_ordinary(event):
        return None
    value, subject = event.value, written(event.site)
    if event.use == "mask":
        message = f"traced mask {subject} selects an unknown number of items"
        advice = (
            f"keep the shape: use `jnp.where({subject.strip('`')}, ..., ...)`, or the `where=` of a reduction"
        )
    else:
        message = f"the size of `{shown(event.consumer)}`'s result depends on traced {subject}"
        advice = (
            f"give it a static `{event.parameter}=`" if event.parameter else "compute it outside the trace"
        )
    if all(root.kind == "staged" for root in value.roots) and value.is_direct:
        advice = f"compute it with NumPy if it is constant; or {advice}"
    return Draft(
        event.site,
        message,
        "its values set the result's shape",
        advice,
        value.roots,
        cause=frozenset({value}),
    )
