"""JXS103: a static marking does not fit the function's signature."""

from __future__ import annotations

from difflib import get_close_matches

from jaxstatic_lint.engine import BoundMethod, Signature, Slot
from jaxstatic_lint.findings import Repair
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.rules.advice.parameters import is_only_data, is_used_as_array
from jaxstatic_lint.rules.advice.remedy import repair_at
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import named, quoted, shown
from jaxstatic_lint.tracing.events import InvalidMarking
from jaxstatic_lint.tracing.transformed import Transformed


@rule("JXS103", InvalidMarking)
def check(event: InvalidMarking, surroundings: Surroundings) -> Draft | None:
    jitted, marking = event.transformed, event.marking
    signature = jitted.marking.signature if isinstance(jitted, Jit) else None
    function, word = named(jitted.source_function), quoted(str(marking))
    draft = Draft(event.site, "", "marked here", "", raising=[event.call or jitted.wrapped, event.site])
    if event.option == "donate" and signature is not None:
        _explain_donation(draft, marking, signature, function)
    elif event.problem == "donated":
        draft.message = f"{word} of {function} is both static and donated"
        draft.help = "remove it from one of the two: only arrays can be donated, and they cannot be static"
    elif event.problem == "not-passed" and event.call is not None:
        draft.message = (
            f"`{shown(jitted.name)}` marks position {word} of {function} static, but a call leaves it out"
        )
        draft.help = "pass that argument by position in every call, or bind it with `functools.partial`"
        draft.site, draft.label = event.call, "the default is not filled in"
        draft.notes.append(("marked here", event.site, f"position {word} is marked static"))
    elif event.problem == "not-a-number":
        draft.message = f"`static_argnums` takes positions, but is given the name {word}"
        draft.help = "give names to `static_argnames`"
    elif event.problem == "not-a-name":
        draft.message = f"`static_argnames` takes names, but is given the position {word}"
        draft.help = "give positions to `static_argnums`"
    elif event.problem == "positional-only":
        draft.message = f"`static_argnames` names {word}, a positional-only parameter of {function}"
        draft.help = "mark it by its position, with `static_argnums`"
    elif event.problem == "index" and signature is not None:
        count = len(signature.positional)
        takes = f"{count} positional argument{'s' * (count != 1)}"
        draft.message = f"`static_argnums` has {word}, but {function} takes {takes}"
        positions = ", ".join(f"{index} is `{p.name}`" for index, p in enumerate(signature.positional))
        draft.help = (
            f"{positions or 'it has no positions'}; mark keyword-only parameters with `static_argnames`"
        )
        if isinstance(jitted.function, BoundMethod) and marking == count:
            draft.help = f"`self` is already bound, so count without it: {positions}"
            draft.repairs = repair_at("renumber-static", event.site, event.site.node)
    elif signature is not None:
        draft.message = f"`static_argnames` names {word}, which is not a parameter of {function}"
        names = [p.name for p in signature.parameters if p.by_keyword]
        _suggest(
            draft,
            str(marking),
            [name for name in names if not _takes_array(jitted, name, surroundings)],
            jitted,
        )
    return draft


def _explain_donation(draft: Draft, marking: Slot, signature: Signature, function: str) -> None:
    if isinstance(marking, int):
        draft.message = f"`donate_argnums` has `{marking}`, but {function} has no such position"
        positions = ", ".join(f"{index} is `{p.name}`" for index, p in enumerate(signature.positional))
        draft.help = positions or "remove it"
        return
    names = [parameter.name for parameter in signature.parameters if parameter.by_keyword]
    close = get_close_matches(marking, names, 1)
    draft.message = f"`donate_argnames` names {quoted(marking)}, which {function} does not take by name"
    listed = ", ".join(f"`{name}`" for name in names)
    draft.help = (
        f"did you mean `{close[0]}`?"
        if close
        else f"remove the name{f', or use one of {listed}' * bool(names)}"
    )


def _takes_array(jitted: Transformed, name: str, surroundings: Surroundings) -> bool:
    function = jitted.source_function
    is_given = function is not None and (function.node, name) in surroundings.given_arrays
    return is_given or is_used_as_array(function, name)


def _suggest(draft: Draft, wrong: str, names: list[str], jitted: Transformed) -> None:
    """`names` are the parameters that could be static."""
    marked = jitted.marking.parameters() if isinstance(jitted, Jit) else set()
    close = get_close_matches(wrong, [name for name in names if name not in marked], 2)
    if "," in wrong:
        draft.help = "give each name as a string of its own, in a tuple"
    elif close:
        draft.help = f"did you mean `{close[0]}`?"
        target = draft.site.source.span(draft.site.node)
        # A caller out of sight may pass an array for a parameter that is only computed with.
        is_sure = len(close) == 1 and not is_only_data(jitted.source_function, close[0])
        draft.repairs = [Repair("rename-static", target, wrong, replacement=close[0], safe=is_sure)]
    else:
        draft.help = (
            f"remove the name, or use one of {', '.join(f'`{name}`' for name in names)}"
            if names
            else "remove the name"
        )
