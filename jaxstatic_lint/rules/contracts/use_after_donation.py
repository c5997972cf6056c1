"""JXS709: an array is used after a call that donated it, or twice in that call."""

from __future__ import annotations

from jaxstatic_lint.rules.contracts.explaining import explained, is_from_the_start
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.events.breaches import DonatedUse


@rule("JXS709", DonatedUse)
def check(event: DonatedUse, surroundings: Surroundings) -> Draft | None:
    return explained(event, "its buffer is gone") if is_from_the_start(event) else None
