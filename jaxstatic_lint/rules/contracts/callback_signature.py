"""JXS707: a function that is handed to a transform cannot take its arguments."""

from __future__ import annotations

from jaxstatic_lint.rules.contracts.explaining import explained
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.events.breaches import WrongCallback


@rule("JXS707", WrongCallback)
def check(event: WrongCallback, surroundings: Surroundings) -> Draft | None:
    return explained(event, "the function cannot be called")
