"""JXS505: a layer or a sample needs a key that the call does not give."""

from __future__ import annotations

from jaxstatic_lint.engine import EntryPoint
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.state.rejections import draft_of
from jaxstatic_lint.tracing.events.library_events import RandomnessMissing
from jaxstatic_lint.tracing.values.handles import is_absent


def _may_have_left_out_the_key(entry: EntryPoint) -> bool:
    """`key=None` is a usual way to write a parameter that every real caller passes."""
    if entry.kind != "function" or entry.is_program or entry.function is None:
        return False
    defaults = (parameter.default for parameter in entry.function.declared.parameters)
    return any(default is not None and is_absent(default) for default in defaults)


@rule("JXS505", RandomnessMissing)
def check(event: RandomnessMissing, surroundings: Surroundings) -> Draft | None:
    return None if _may_have_left_out_the_key(event.entry) else draft_of(event, "needs a key")
