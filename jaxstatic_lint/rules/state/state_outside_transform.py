"""JXS504: a library's hidden state is used outside its own transform."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.state.rejections import draft_of
from jaxstatic_lint.tracing.events.library_events import StateOutsideTransform


@rule("JXS504", StateOutsideTransform)
def check(event: StateOutsideTransform, surroundings: Surroundings) -> Draft | None:
    return draft_of(event, "uses the library's state")
