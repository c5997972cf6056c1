"""JXS602: a cached trace is used after the state that it read has changed."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import is_test, quoted, traced_function, written
from jaxstatic_lint.tracing.events import StaleRead


@rule("JXS602", StaleRead)
def check(event: StaleRead, surroundings: Surroundings) -> Draft | None:
    if is_test(event.write):
        return None
    name = quoted(event.name) if event.is_global else written(event.site)
    message = f"{traced_function(event.trace)} keeps using the old value of {name} after it changes"
    advice = f"pass {name} as an argument" + ("" if event.is_global else ", or make the object a pytree")
    draft = Draft(event.site, message, "read only while tracing", advice, subject=event.name)
    draft.notes.append(("changed here", event.write, f"{name} gets a new value"))
    draft.raising, draft.shows_calls = [event.site, event.write], False
    if event.call is not None:
        draft.notes.append(("reused here", event.call, "the cached trace runs"))
        draft.raising.append(event.call)
    return draft
