"""JXS701: a loop's carry changes type, or a scan's body returns no pair."""

from __future__ import annotations

from jaxstatic_lint.rules.contracts.explaining import explained
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.breaches import CarryMismatch


@rule("JXS701", CarryMismatch)
def check(event: CarryMismatch, surroundings: Surroundings) -> Draft | None:
    return explained(event, "the carry must keep its type")
