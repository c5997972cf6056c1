"""JXS506: a call that a modelled library is sure to reject."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.state.rejections import draft_of
from jaxstatic_lint.tracing.events.library_events import ContractBroken


@rule("JXS506", ContractBroken)
def check(event: ContractBroken, surroundings: Surroundings) -> Draft | None:
    return draft_of(event, "is rejected")
