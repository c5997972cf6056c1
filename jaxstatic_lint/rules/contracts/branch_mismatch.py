"""JXS702: branches give different types, or what chooses between them is no scalar."""

from __future__ import annotations

from jaxstatic_lint.rules.contracts.explaining import explained
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.events.breaches import BranchMismatch


@rule("JXS702", BranchMismatch)
def check(event: BranchMismatch, surroundings: Surroundings) -> Draft | None:
    return explained(event, "rejected while tracing")
