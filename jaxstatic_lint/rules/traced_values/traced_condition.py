"""JXS301: Python branches on a tracer."""

from __future__ import annotations

from jaxstatic_lint.rules.advice.on_tracers import for_condition
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import is_ordinary, traced_draft
from jaxstatic_lint.rules.wording import written
from jaxstatic_lint.tracing.events import ValueNeeded


@rule("JXS301", ValueNeeded)
def check(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    if event.use != "condition" or not is_ordinary(event):
        return None
    message = f"Python needs the truth of traced value {written(event.site)}"
    draft = traced_draft(event, surroundings, message, "has no value while tracing", for_condition(event))
    draft.raises_text = "TracerBoolConversionError: Attempted boolean conversion of traced array"
    return draft
