"""JXS201: a tracer reaches a parameter that must be known while tracing."""

from __future__ import annotations

from jaxstatic_lint.rules.advice.on_tracers import FIXED_SIZE
from jaxstatic_lint.rules.advice.remedy import Remedy
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import is_ordinary, traced_draft
from jaxstatic_lint.rules.wording import shown, written
from jaxstatic_lint.tracing.events import ValueNeeded


@rule("JXS201", ValueNeeded)
def check(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    if event.use != "parameter" or not is_ordinary(event) or event.consumer.startswith(("numpy.", "scipy.")):
        return None
    is_shape = event.parameter == "shape" or (
        event.parameter == "args" and event.consumer.endswith("reshape")
    )
    role = "the shape" if is_shape else f"`{event.parameter}`"
    message = f"traced value {written(event.site)} sets {role} of `{shown(event.consumer)}`"
    draft = traced_draft(event, surroundings, message, "must be known while tracing", Remedy(FIXED_SIZE, []))
    draft.raises_text = event.raises[0]
    if is_shape and event.raises == ("TypeError",):
        draft.raises_text = "TypeError: Shapes must be 1D sequences of concrete values"
    return draft
