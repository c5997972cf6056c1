"""JXS302: a tracer is converted to a Python or NumPy value."""

from __future__ import annotations

from jaxstatic_lint.rules.advice.on_tracers import for_conversion
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import is_ordinary, operand, traced_draft
from jaxstatic_lint.rules.wording import shown
from jaxstatic_lint.tracing.events import ValueNeeded

_USES = {
    "range": "is a bound of `range`",
    "index": "is used as a Python integer or index",
    "repeat": "repeats a Python sequence",
    "hash": "is used as a key, but has no hash",
    "enum": "is looked up in an enum",
    "format": "is formatted as a number",
    "percent": "is formatted as a number",
    "block_until_ready": "cannot be waited for",
    "numpy": "is used with a NumPy array's index or items",
    **{name: f"is converted by `{name}`" for name in ("int", "float", "complex")},
}


def _use(consumer: str) -> str:
    if consumer in _USES:
        return _USES[consumer]
    return f"is passed to `{shown(consumer)}`" if "." in consumer else f"is converted by `.{consumer}()`"


@rule("JXS302", ValueNeeded)
def check(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    is_host_parameter = event.use == "parameter" and event.consumer.startswith(("numpy.", "scipy."))
    if not (event.use == "conversion" or is_host_parameter) or not is_ordinary(event):
        return None
    message = f"traced value {operand(event)} {_use(event.consumer)}"
    label = "has no value while tracing" if event.value.roots else "would lose its derivative"
    draft = traced_draft(event, surroundings, message, label, for_conversion(event))
    draft.raises_text = event.raises[0]
    return draft
