"""JXS708: a collective names an axis that no enclosing transform binds."""

from __future__ import annotations

from jaxstatic_lint.rules.contracts.explaining import explained, is_from_the_start
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.events.breaches import UnboundAxis


@rule("JXS708", UnboundAxis)
def check(event: UnboundAxis, surroundings: Surroundings) -> Draft | None:
    return explained(event, "no such axis here") if is_from_the_start(event) else None
