"""JXS601: a loop compiles again on each iteration."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import is_test, named, parameter
from jaxstatic_lint.tracing.events import Recompiled


@rule("JXS601", Recompiled)
def check(event: Recompiled, surroundings: Surroundings) -> Draft | None:
    if is_test(event.site):
        return None
    function = named(event.transformed.source_function)
    if event.slot is None:
        message = f"{function} is a new function on each iteration, so it is compiled each time"
        advice = "apply `jit` once, outside the loop, and pass what changes as arguments"
        draft = Draft(event.site, message, "never finds a cached trace", advice)
    else:
        name = parameter(event.parameter, event.slot)
        message = f"static argument {name} changes on each iteration, so {function} is compiled each time"
        advice = f"make {name} a dynamic argument, or pad to a few fixed sizes if it sets a shape"
        draft = Draft(event.site, message, "a new value each time", advice)
    draft.raising, draft.subject = [event.call], event.parameter
    return draft
