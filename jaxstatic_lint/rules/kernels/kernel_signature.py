"""JXS402: a kernel or an index map has the wrong signature, or a kernel returns a value."""

from __future__ import annotations

from jaxstatic_lint.engine import Site
from jaxstatic_lint.rules.advice.remedy import repair_at
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import named
from jaxstatic_lint.tracing.events import KernelReturns, WrongArity


@rule("JXS402", WrongArity)
def check_arity(event: WrongArity, surroundings: Surroundings) -> Draft | None:
    function = event.function
    who = (
        f"kernel {named(function)}"
        if event.role == "kernel" and function.name.isidentifier()
        else f"the {event.role}"
    )
    message = (
        f"{who} takes {event.takes} positional argument{'s' * (event.takes != 1)}, but is given {event.given}"
    )
    advice = f"give it {event.given} parameter{'s' * (event.given != 1)}, for {event.parts}"
    if event.role == "kernel" and event.takes > event.given:
        advice += "; bind any others with `functools.partial`"
    draft = Draft(event.site, message, event.parts, advice, raising=[event.call, event.site])
    if function.name.isidentifier():
        first = function.declared.parameters[0].node if function.declared.parameters else None
        if first is not None:
            draft.notes.append(
                ("defined here", Site(function.scope.source, first, first, None, function), named(function))
            )
    return draft


@rule("JXS402", KernelReturns)
def check_return(event: KernelReturns, surroundings: Surroundings) -> Draft | None:
    message = f"kernel {named(event.site.function)} returns a value"
    advice = "store the result in the output's Ref: `out_ref[...] = value`"
    draft = Draft(event.site, message, "a kernel must return None", advice, raising=[event.call])
    draft.repairs = repair_at("store-result", event.site, event.site.statement)
    return draft
