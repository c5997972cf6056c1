"""JXS303: a traced function calls itself, and Python has no way to stop it."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import named, shown
from jaxstatic_lint.tracing.events import EndlessRecursion


@rule("JXS303", EndlessRecursion)
def check(event: EndlessRecursion, surroundings: Surroundings) -> Draft | None:
    if event.entry.fragile:
        return None
    message = f"{named(event.function)} calls itself while it is traced, with no Python-level exit"
    advice = "end it with a Python `if` on a static value, or rewrite it with `lax.while_loop`"
    draft = Draft(event.site, message, "always traced, whichever branch would run", advice)
    draft.notes.append(("traced here", event.trace.site, f"`{shown(event.trace.name)}` traces every path"))
    draft.raising = list(event.site.chain())[:6]
    draft.cause = frozenset({("recursion", event.function.node)})
    draft.shows_calls = False
    return draft
