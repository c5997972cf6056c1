"""JXS706: a custom derivative's rule takes or returns the wrong things."""

from __future__ import annotations

from jaxstatic_lint.rules.contracts.explaining import explained
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.events.breaches import RuleMismatch


@rule("JXS706", RuleMismatch)
def check(event: RuleMismatch, surroundings: Surroundings) -> Draft | None:
    return explained(event, "its rule does not fit")
