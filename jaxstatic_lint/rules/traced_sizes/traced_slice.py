"""JXS202: a tracer is a slice bound."""

from __future__ import annotations

from jaxstatic_lint.rules.advice.on_tracers import for_slice
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import is_ordinary, traced_draft
from jaxstatic_lint.rules.wording import written
from jaxstatic_lint.tracing.events import ValueNeeded


@rule("JXS202", ValueNeeded)
def check(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    if event.use != "slice" or not is_ordinary(event):
        return None
    in_kernel = any(root.trace.name.startswith("jax.experimental.pallas") for root in event.value.roots)
    message = f"traced value {written(event.site)} is a slice bound"
    draft = traced_draft(
        event, surroundings, message, "sets the result's shape, so it must be static", for_slice(event)
    )
    draft.raises_text = event.raises[-1] if in_kernel else "IndexError: slice bounds must be static"
    return draft
