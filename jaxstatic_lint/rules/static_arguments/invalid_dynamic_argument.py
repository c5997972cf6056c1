"""JXS104: something that is no array, number or pytree of them is traced."""

from __future__ import annotations

from jaxstatic_lint.engine import Instance, Seq
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import marking_repair
from jaxstatic_lint.rules.wording import parameter, shown, traced_function
from jaxstatic_lint.tracing.events import Untraceable, UntraceableResult
from jaxstatic_lint.tracing.hashing import unhashable_part


@rule("JXS104", Untraceable)
def check(event: Untraceable, surroundings: Surroundings) -> Draft | None:
    if event.entry.fragile:
        return None
    name, trace, leaf = parameter(event.parameter, event.slot), event.trace, event.value
    verb = "is" if event.parameter == "self" else "is annotated as" if event.is_declared else "is given"
    message = f"dynamic parameter {name} of {traced_function(trace)} {verb} {event.what}"
    draft = Draft(event.site, message, "cannot be traced", "")
    draft.raises_text = "TypeError: the argument is not a valid JAX type"
    draft.cause = frozenset({(trace.function and trace.function.node, event.parameter or event.site.node)})
    if trace.transformed is not None:
        draft.notes.append(("traced here", trace.transformed.applied, f"{name} is not marked static"))
    holds_arrays = type(leaf) is Instance and any(value.is_array for value in leaf.cells.values())
    if event.what.startswith("a pytree"):
        draft.help = (
            f"move that leaf out of {name}, or make it a static field (`eqx.filter_jit` does so by itself)"
        )
    elif not isinstance(trace.transformed, Jit) or not trace.transformed.numbers_option[1]:
        draft.help = (
            f"close over it, or bind it with `partial`, instead of passing it to `{shown(trace.name)}`"
        )
    elif unhashable := unhashable_part(leaf):
        is_set = type(leaf) is Seq
        frozen = "a frozenset" if is_set else "a frozen dataclass"
        draft.help = f"make it {frozen}, and mark {name} static"
        if not is_set and (holds_arrays or unhashable[0] is not leaf):
            draft.help = "make its class a pytree, for example with `jax.tree_util.register_dataclass`"
    elif type(leaf) is Instance and holds_arrays and event.parameter != "self":
        draft.help = (
            f"register `{leaf.cls.name}` as a pytree, for example with `jax.tree_util.register_dataclass`"
        )
    else:
        draft.help = f"mark {name} static" + ", or register the class as a pytree" * (type(leaf) is Instance)
        draft.repairs = marking_repair("mark-static", trace, event.parameter)
    return draft


@rule("JXS104", UntraceableResult)
def check_result(event: UntraceableResult, surroundings: Surroundings) -> Draft | None:
    if event.entry.fragile:
        return None
    advice = "return only arrays and pytrees of them, such as a NamedTuple, and build the rest outside"
    draft = Draft(
        event.site, f"{traced_function(event.trace)} returns {event.what}", "has no JAX type", advice
    )
    draft.raises_text = "TypeError: the result is not a valid JAX type"
    draft.cause = frozenset({("result", event.trace.function and event.trace.function.node)})
    return draft
