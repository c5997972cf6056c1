"""JXS102: a tracer reaches a static parameter of an inner jit."""

from __future__ import annotations

from jaxstatic_lint.engine import Site
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import Remedy, cause_of, make_static
from jaxstatic_lint.rules.wording import parameter, traced_function, written
from jaxstatic_lint.tracing.arrays import Array
from jaxstatic_lint.tracing.events import TracedStatic, ValueNeeded
from jaxstatic_lint.tracing.provenance import Trace


def draft_of(site: Site, name: str, trace: Trace, value: Array, surroundings: Surroundings) -> Draft:
    message = (
        f"{written(site)} is traced, but is passed to static parameter {name} of {traced_function(trace)}"
    )
    otherwise = f"remove {name} from the static arguments, or compute it from static values only"
    remedy = make_static(value, surroundings) or Remedy(otherwise, [])
    draft = Draft(
        site, message, "must be a hashable Python value", remedy.help, value.roots or value.tangents
    )
    if trace.transformed is not None:
        draft.notes.append(("static here", trace.transformed.applied, f"{name} is marked static"))
    if trace.short_name != "custom_vjp":
        draft.raises_text = "ValueError: Non-hashable static arguments are not supported"
    draft.repairs, draft.cause = remedy.repairs, cause_of(value, surroundings)
    return draft


@rule("JXS102", TracedStatic)
def check(event: TracedStatic, surroundings: Surroundings) -> Draft | None:
    if event.entry.fragile or not isinstance(event.value, Array):
        return None
    return draft_of(
        event.site, parameter(event.parameter, event.slot), event.trace, event.value, surroundings
    )


@rule("JXS102", ValueNeeded)
def check_use(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    """The use shows that a traced pytree, which might have had no leaves, is a tracer."""
    root = next((root for root in event.value.roots if root.kind == "static"), None)
    if root is None or event.entry.fragile:
        return None
    outer = event.value.provenance._replace(roots=root.outer, is_direct=root.is_outer_direct)
    value = event.value.with_provenance(outer)
    draft = draft_of(root.site, parameter(root.name, root.slot), root.trace, value, surroundings)
    draft.raising, draft.raises = [root.site, event.site], ("ValueError", *event.raises)
    return draft
