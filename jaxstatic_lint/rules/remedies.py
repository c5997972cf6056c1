"""How to make a traced value static again, where that can be done."""

from __future__ import annotations

import ast
from typing import NamedTuple

from jaxstatic_lint.engine import Site
from jaxstatic_lint.findings import Repair, RepairKind
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.rules.drafts import Draft, Surroundings
from jaxstatic_lint.rules.wording import named, shown, written
from jaxstatic_lint.tracing.arrays import Array
from jaxstatic_lint.tracing.events import ValueNeeded
from jaxstatic_lint.tracing.provenance import Root, Trace

_TAKE_NAMES = ("jax.jit", "jax.experimental.pjit.pjit", "flax.nnx.jit")
#: A Python number lacks them, so making the value static would not help.
_ARRAY_METHODS = ("item", "tolist", "tobytes", "block_until_ready")


class Remedy(NamedTuple):
    help: str
    repairs: list[Repair]


def marking_repair(kind: RepairKind, trace: Trace, name: str) -> list[Repair]:
    """None where the jit is in a wrapper that serves other functions too."""
    jitted = trace.transformed
    if (
        not isinstance(jitted, Jit)
        or jitted.name not in _TAKE_NAMES
        or not name
        or jitted.marking.signature is None
    ):
        return []
    wrapper, call = jitted.wrapped.function, jitted.wrapped.node
    if wrapper is not None and not jitted.is_decorator and isinstance(call, ast.Call) and call.args:
        given = {parameter.name for parameter in wrapper.declared.parameters} - {"self"}
        if isinstance(call.args[0], ast.Name) and call.args[0].id in given:
            return []
    target = jitted.applied.source.span(jitted.applied.node)
    return [Repair(kind, target, name, jitted.marking.signature.index_of(name))]


def _sources(roots: tuple[Root, ...], surroundings: Surroundings, depth: int = 0) -> list[Root] | None:
    """The arguments to mark and the calls to untrace; None if the value would still be traced."""
    found: list[Root] = []
    for root in roots:
        if root.name == "jax.Array.astype" and found and found[-1].kind == "staged":
            continue  # The NumPy form of the call before it has this method too.
        if root.kind == "staged":
            if not root.name.startswith(("jax.numpy.", "jax.lax.")) or root.trace.name == root.name:
                return None
        elif root.kind == "argument":
            jitted, function = root.trace.transformed, root.trace.function
            is_given_array = function is not None and (function.node, root.name) in surroundings.given_arrays
            if (
                not isinstance(jitted, Jit)
                or not jitted.numbers_option[1]
                or root.is_member
                or is_given_array
            ):
                return None
        found += [root] if root.kind != "static" else []
        if root.outer:
            outer = (
                _sources(root.outer, surroundings, depth + 1) if root.is_outer_direct and depth < 5 else None
            )
            if outer is None:
                return None
            found += outer
    return found


def make_static(value: Array, surroundings: Surroundings) -> Remedy | None:
    sources = _sources(value.roots, surroundings) if value.is_direct and value.roots else None
    if not sources:
        return None
    by_trace: dict[Trace, list[Root]] = {}
    for root in sources:
        if root.kind == "argument":
            by_trace.setdefault(root.trace, []).append(root)
    advice = [_marking_advice(trace, roots) for trace, roots in by_trace.items()]
    repairs = [
        marking_repair("mark-static", root.trace, root.name) for roots in by_trace.values() for root in roots
    ]
    if staged := [root for root in sources if root.kind == "staged"]:
        calls = " and ".join(dict.fromkeys(f"`{shown(root.name)}`" for root in staged))
        advice.append(f"compute it with Python, `math` or NumPy instead of {calls}")
        repairs += [[Repair("untrace-call", r.site.source.span(r.site.node), r.name)] for r in staged]
    cost = " (it recompiles for each new value)" * bool(by_trace)
    return Remedy(
        ", and ".join(advice) + cost, [repair for part in repairs for repair in part] if all(repairs) else []
    )


def _marking_advice(trace: Trace, roots: list[Root]) -> str:
    jitted = trace.transformed
    assert isinstance(jitted, Jit)
    names = tuple(dict.fromkeys(root.name for root in roots))
    if jitted.reads_signature and jitted.takes_names and all(names):
        listed = ", ".join(f'"{name}"' for name in names)
        if jitted.marking.numbers or jitted.marking.names:
            more = " and ".join(f"`{name}`" for name in names)
            return f"add {more} to the static arguments of {named(trace.function)}"
        return (
            f"add static_argnames={listed if len(names) == 1 else f'({listed})'} to {named(trace.function)}"
        )
    slots = ", ".join(dict.fromkeys(str(root.slot) for root in roots))
    return f"add {slots} to `{jitted.numbers_option[1]}` of `{shown(trace.name)}`, and pass it by position"


def cause_of(value: Array, surroundings: Surroundings) -> frozenset[object]:
    """One missing marking is one cause, however often the value is used."""
    sources = _sources(value.roots, surroundings) if value.is_direct else None
    if sources:
        return frozenset((root.site.node, root.name) for root in sources)
    return frozenset({value})


def is_ordinary(event: ValueNeeded) -> bool:
    """False for the uses that JXS102 and JXS105 report."""
    return not event.entry.fragile and not any(root.kind == "static" for root in event.value.roots)


def traced_draft(
    event: ValueNeeded, surroundings: Surroundings, message: str, label: str, otherwise: str
) -> Draft:
    """`otherwise` is the help for a value that cannot be made static."""
    value = event.value
    remedy = make_static(value, surroundings)
    if remedy is None or event.consumer in _ARRAY_METHODS or _is_the_data(event):
        remedy = Remedy(_from_origin(value) + otherwise, [])
    elif event.use == "condition" and any(root.kind == "argument" for root in value.roots):
        remedy = Remedy(f"{remedy.help}; or {otherwise}", remedy.repairs)
    raising: list[Site] = [event.site, *([event.also] if event.also else [])]
    draft = Draft(event.site, message, label, remedy.help, value.roots or value.tangents, raising=raising)
    draft.repairs, draft.cause = remedy.repairs, cause_of(value, surroundings)
    return draft


def _is_the_data(event: ValueNeeded) -> bool:
    """Whether marking would leave the jit nothing to trace, though no shape needs it."""
    roots = [root for root in event.value.roots if root.kind == "argument"]
    jitted = roots[0].trace.transformed if roots else None
    sets_no_shape = (
        event.use == "condition"
        or event.consumer == "float"
        or event.consumer.startswith(("math.", "numpy."))
    )
    if not sets_no_shape or not isinstance(jitted, Jit) or jitted.marking.signature is None:
        return False
    names = {parameter.name for parameter in jitted.marking.signature.parameters}
    return names <= {*jitted.marking.parameters(), *(root.name for root in roots)}


def _from_origin(value: Array) -> str:
    root = value.roots[0] if value.roots else None
    if root is not None and root.kind == "staged" and not root.name:
        return f"if {written(root.site)} is a constant, build it with NumPy, not `jnp`; or "
    if (
        root is not None
        and value.is_direct
        and root.kind == "argument"
        and root.passed == "static"
        and not root.outer
    ):
        if root.is_member and isinstance(root.trace.transformed, Jit):
            return f"make this part of `{root.name}` a static field, or a static argument of its own; or "
        if root.trace.short_name in (
            "cond",
            "switch",
            "scan",
            "while_loop",
            "checkpoint",
            "custom_jvp",
            "custom_vjp",
        ):
            return f"if it never changes, close over it and keep it out of `{shown(root.trace.name)}`; or "
    return ""


def operand(event: ValueNeeded) -> str:
    """The traced expression: for `int(x)` it is `x`, and for `x.item()` too."""
    node = event.site.node
    if isinstance(node, ast.BinOp) and event.consumer == "repeat":
        return written(event.site, node.left if isinstance(node.right, ast.List | ast.Tuple) else node.right)
    if (
        isinstance(node, ast.Call)
        and event.use == "conversion"
        and "." not in event.consumer.removeprefix("math.")
    ):
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr == event.consumer
        is_function = getattr(node.func, "id", getattr(node.func, "attr", "")) == event.consumer.removeprefix(
            "math."
        )
        if is_method and isinstance(node.func, ast.Attribute):
            return written(event.site, node.func.value)
        if is_function and len(node.args) == 1:
            return written(event.site, node.args[0])
    return written(event.site)
