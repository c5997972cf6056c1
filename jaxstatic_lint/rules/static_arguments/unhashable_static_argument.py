"""JXS101: a static argument has no hash."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import Dict, Function, Instance, Seq
from jaxstatic_lint.findings import Repair
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import marking_repair
from jaxstatic_lint.rules.wording import parameter, traced_function
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.syntax.outline import called_name
from jaxstatic_lint.tracing.arrays import Array
from jaxstatic_lint.tracing.events import IncomparableField, UnhashableStatic
from jaxstatic_lint.tracing.hashing import is_plain


def _is_used_in_its_file(function: Function) -> bool:
    """Its own jit, and a call that hides its arguments, do not count."""

    def is_telling(call: ast.Call) -> bool:
        if called_name(call) != function.name:
            return called_name(call) != "jit"
        return not any(type(arg) is ast.Starred for arg in call.args) and all(k.arg for k in call.keywords)

    return function.is_private or any(map(is_telling, outline.calls_of(function.scope.source, function.name)))


@rule("JXS101", UnhashableStatic)
def check(event: UnhashableStatic, surroundings: Surroundings) -> Draft | None:
    # Annotations are often loose, so a real call counts for more.
    entered = event.entry.function
    if event.entry.fragile or (
        entered is event.trace.function and entered is not None and _is_used_in_its_file(entered)
    ):
        return None
    name, function, part = parameter(event.parameter, event.slot), traced_function(event.trace), event.value
    verb = "is annotated as" if event.is_declared else "is given"
    draft = Draft(
        event.site, f"static parameter {name} of {function} {verb} {event.what}", "must be hashable", ""
    )
    draft.raises_text = "ValueError: Non-hashable static arguments are not supported"
    if event.trace.transformed is not None:
        draft.notes.append(("static here", event.trace.transformed.applied, f"{name} is marked static"))
    if (type(part) is Seq and all(map(is_plain, part.members()))) or (
        type(part) is Seq and event.is_declared
    ):
        draft.help = f"pass a {'frozenset' if part.kind == 'set' else 'tuple'} instead"
        display = part.display
        if display is not None and part.kind == "list" and display.source is event.site.source:
            # Only a list written in the call itself surely has no other use.
            is_inline = display.statement is event.site.statement
            draft.repairs = [Repair("list-to-tuple", display.source.span(display.node), safe=is_inline)]
    elif type(part) is Dict:
        draft.help = (
            "pass a tuple of pairs or a frozen dataclass, or remove the marking if the values are arrays"
        )
    elif type(part) is Seq and all(type(member) is Seq for member in part.members()):
        draft.help = "pass nested tuples instead"
    elif type(part) is Instance and any(value.is_array for value in part.cells.values()):
        draft.help = f"register `{part.cls.name}` as a pytree, and remove {name} from the static arguments"
    elif type(part) is Instance:
        draft.help = f"make `{part.cls.name}` hashable, for example with `@dataclass(frozen=True)`"
    elif " that holds " in event.what:
        draft.help = f"move the array out of {name} into a dynamic argument, or keep its values in a tuple"
    elif isinstance(part, Array) and part.aval.rank == 0 and part.aval.kind != "float":
        draft.help = f"pass a Python number, with `int(...)`, or remove {name} from the static arguments"
    else:
        draft.help = (
            f"remove {name} from the static arguments, or pass a tuple or a number if it sets a shape"
        )
        draft.repairs = marking_repair("unmark-static", event.trace, event.parameter)
    return draft


@rule("JXS101", IncomparableField)
def check_field(event: IncomparableField, surroundings: Surroundings) -> Draft:
    message = (
        f"static field `{event.field}` holds an array, which {traced_function(event.trace)} "
        "cannot compare with the one of an earlier call"
    )
    advice = f"make `{event.field}` an ordinary field, or keep its values in a tuple"
    draft = Draft(event.site, message, "static fields must be comparable", advice)
    draft.notes.append(("first call", event.earlier, f"`{event.field}` holds another array"))
    draft.raises_text = "ValueError: Exception raised while checking equality of metadata fields"
    return draft
