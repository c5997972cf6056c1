"""JXS404: a Ref is used where its contents are needed."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.tracing.events import RefAsValue


@rule("JXS404", RefAsValue)
def check(event: RefAsValue, surroundings: Surroundings) -> Draft | None:
    root = event.ref.root
    if event.ref.operand is not None or event.entry.fragile:
        return None
    name = root.name if root is not None and root.kind == "argument" else ""
    message = f"{f'Ref `{name}`' if name else 'a Ref'} is used in {event.consumer} without being loaded"
    draft = Draft(event.site, message, "a Ref, not an array", f"load it first: `{name or 'ref'}[...]`")
    draft.roots, draft.cause = (root,) if root else (), frozenset({event.ref})
    draft.raises_text = "TypeError, ValueError or AttributeError, about a Ref"
    return draft
