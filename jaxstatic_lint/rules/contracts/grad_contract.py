"""JXS704: a function or its inputs cannot be differentiated as asked."""

from __future__ import annotations

from jaxstatic_lint.rules.contracts.explaining import explained
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.breaches import GradMisuse


@rule("JXS704", GradMisuse)
def check(event: GradMisuse, surroundings: Surroundings) -> Draft | None:
    return explained(event, "cannot be differentiated")
