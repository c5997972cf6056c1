"""The witnesses of the rules that predict an exception."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType, TracebackType
from typing import Any

from .errors import Kind, causes, has_class, is_tracing_error, kind_of
from .frames import (
    UNKNOWN,
    attribute,
    entries,
    instruction_span,
    is_transform,
    path_of,
    peek,
    users_stack,
    values_in,
    watched_paths,
    wrapped_functions,
)
from .journal import Claim, mention, message_of, summary
from .places import Comprehension, Sources, Spot, Target, end_of, start_of
from .route import EAGER_RULES, detour, is_surely_evaluated, sees_tracer
from .tracers import is_jitted, is_tracer, is_tracing, jax, leaves, tracers_are_hashable, tracers_in, version
from .witness import Witness

# Enough to see every way to a line, without slowing a hot loop for ever.
_MOST_VISITS = 200
_PLAIN = (int, float, complex, str, type(None))


class ErrorWitness(Witness):
    """Confirms when the predicted error starts at a site; refutes when all of them pass on the route."""

    def __init__(self, target: Target, report: Callable[[Witness, Claim], None]) -> None:
        super().__init__(target, report)
        self.has_passed = False
        self.saw_tracer = False
        self.may_refute = True
        self._visits = 0
        self._have_run: set[Spot] = set()
        self._have_completed: set[Spot] = set()
        self._on_route: FrameType | None = None
        self._callers: set[tuple[CodeType, int]] = set()
        self._passed_on_route = False

    def entered(self, spot: Spot, frame: FrameType) -> None:
        self._have_run.add(spot)
        if spot is not self.target.fault or not spot.is_in(frame) or self._passed_on_route:
            return
        self._visits += 1
        self._on_route = None
        if self._visits > _MOST_VISITS:
            return
        if difference := detour(self.target, frame, self._have_run):
            self.report("unreached", f"the line ran, but {difference}")
            return
        self._on_route = frame
        self.saw_tracer = sees_tracer(spot, frame)
        callers = list(users_stack(frame.f_back))
        self._callers = {(caller.f_code, caller.f_lasti) for caller in callers}
        self._have_completed -= {site for site in self.target.sites if any(map(site.holds, callers))}

    def completed(self, spot: Spot, frame: FrameType, result: object) -> None:
        self._have_completed.add(spot)
        if spot is self.target.fault and spot.is_in(frame):
            self.has_passed = self.has_passed or is_surely_evaluated(spot)
            if frame is self._on_route:
                self._passed_on_route, self._on_route = self.may_refute, None

    def finished(self) -> None:
        if self._passed_on_route and self._have_completed.issuperset(self.target.sites):
            reason = (
                f"{version()} tolerates this: the line ran along the predicted path and nothing was raised"
            )
            self.report("refuted", reason + _about_older_jax())

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType) -> bool:
        sites = [site for site in self.target.sites if site.holds(frame)]
        if not sites and (frame.f_code, frame.f_lasti) not in self._callers:
            return False
        if any(path_of(entry.tb_frame.f_code) in watched_paths for entry in entries(traceback.tb_next)):
            return bool(sites) and self._failed_further_on(error)
        if not sites:
            # JAX raises some errors only after the traced function has returned.
            self._passed_on_route = False
            return False
        if self._is_about_another_expression(frame, traceback):
            return False
        return self._judge(frame, error)

    def raised_by_call(self, callee: object, error: BaseException) -> None:
        """The call was ours, so no frame of the user's has seen the error."""
        target, transform = self.target, self.target.transform
        if target.code not in ("JXS402", "JXS403") or not transform:
            return
        # A `pallas_call` that is kept for later raises only when it is given operands.
        is_site = any(site.statement is transform.statement for site in target.sites)
        codes = [function.__code__ for function in wrapped_functions(callee)]
        if is_site and kind_of(error) and any(target.entry.file.defines(target.function, c) for c in codes):
            self._judge(None, error)

    def _failed_further_on(self, error: BaseException) -> bool:
        """An old JAX lets a tracer through a static parameter, and fails where its value is needed."""
        if self.target.code != "JXS102" or not is_tracing_error(error) or not tracers_are_hashable():
            return False
        reason = f"{version()} tolerates a tracer as a static argument, but the function then raised"
        self.report("inconclusive", f"{reason} {summary(error)}")
        return True

    def _judge(self, frame: FrameType | None, error: BaseException) -> bool:
        kind = kind_of(error)
        place = f" at {mention(path_of(frame.f_code), frame.f_lineno)}" if frame else ""
        if kind is None or not kind.supports(self.target.code):
            self.report("inconclusive", f"another exception was raised{place}: {summary(error)}")
            return False
        if has_class(error, self.target.raises):
            self.report("confirmed", f"{version()} raised {summary(error)}{place and f' ({place.strip()})'}")
        else:
            expected = " or ".join(self.target.raises)
            self.report(
                "inconclusive", f"{version()} raised another class than {expected}{place}: {summary(error)}"
            )
        return True

    def _is_about_another_expression(self, frame: FrameType, traceback: TracebackType) -> bool:
        fault = self.target.fault
        if not fault.holds(frame) or not isinstance(fault.node, ast.expr) or self.target.code == "JXS103":
            return False
        # In `jit(grad(inner))(0.5)`, a plain number becomes a tracer on its way to `inner`.
        is_traced_on_the_way = self.target.code == "JXS102" and any(
            is_transform(entry.tb_frame.f_code) for entry in entries(traceback)
        )
        if fault.is_in(frame) and not is_traced_on_the_way and _is_harmless(self.target, frame):
            return True
        span = instruction_span(frame.f_code, traceback.tb_lasti)
        if span is None or self.target.code in ("JXS402", "JXS403", "JXS503"):
            return False
        # A method call's instruction starts at the method's name, so go by its end.
        starts = [start_of(n) for n in fault.file.nodes if isinstance(n, ast.expr) and end_of(n) == span[1]]
        is_call = [n for n in fault.within_statement if isinstance(n, ast.Call) and end_of(n) == span[1]]
        return bool(starts) and not is_call and (span[1] <= fault.start or fault.end <= span[0])


def _about_older_jax() -> str:
    is_old = getattr(jax(), "__version_info__", (1,)) < (0, 12)
    return "; the rules describe JAX 0.12, which may be stricter" if is_old else ""


def _is_harmless(target: Target, frame: FrameType) -> bool:
    """Whether the blamed value cannot be the cause: one call may have several suspect arguments."""
    if any(isinstance(node, Comprehension) for node in target.fault.within_statement):
        return False
    value = peek(target.fault.node, frame)
    if value is UNKNOWN:
        return False
    if target.code == "JXS101":
        return _is_dynamic_argument(target.fault, frame) or (
            _is_hashable(value) and not _has_static_fields(value)
        )
    if target.code == "JXS102" and _is_dynamic_argument(target.fault, frame):
        return True
    if target.code == "JXS104":
        return all(
            isinstance(leaf, int | float | complex) or hasattr(leaf, "__array__") for leaf in leaves(value)
        )
    members = value if type(value) is tuple else (value,)
    return target.code not in EAGER_RULES and all(type(member) in _PLAIN for member in members)


def _has_static_fields(value: object) -> bool:
    """Whether it holds a pytree of a user's class, whose static fields JAX compares apart from its hash."""
    if isinstance(value, tuple | list | dict):
        return any(map(_has_static_fields, value.values() if isinstance(value, dict) else value))
    found = leaves(value)
    return value is not None and not (len(found) == 1 and found[0] is value)


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except Exception:
        return False
    return True


def _is_dynamic_argument(spot: Spot, frame: FrameType) -> bool:
    """Known only where a jitted function is called by its plain name."""
    parent = spot.file.parents.get(spot.node)
    call = spot.file.parents[parent] if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        return False
    function = peek(call.func, frame)
    if not is_jitted(function) or _has_static_fields(peek(spot.node, frame)) or spot.node is call.func:
        return False
    state = function.__getstate__()
    if isinstance(parent, ast.keyword):
        return parent.arg is not None and parent.arg not in state["static_argnames"]
    numbers = state["static_argnums"]
    is_plain = all(n >= 0 for n in numbers) and not any(isinstance(a, ast.Starred) for a in call.args)
    return is_plain and [argument is spot.node for argument in call.args].index(True) not in numbers


class ParameterWitness(ErrorWitness):
    """A finding on a parameter itself: JAX rejects its value wherever the function is called."""

    def __init__(self, target: Target, report: Callable[[Witness, Claim], None]) -> None:
        super().__init__(target, report)
        self.may_refute = False

    def entered(self, spot: Spot, frame: FrameType) -> None:
        """Running the definition shows nothing."""

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType) -> bool:
        if any(path_of(entry.tb_frame.f_code) in watched_paths for entry in entries(traceback.tb_next)):
            return False
        if kind_of(error) not in (Kind.UNHASHABLE, Kind.HASHED_TRACER, Kind.NOT_AN_ARRAY):
            return False
        return any(self._is_rejected(c, error) for c in _callees(frame)) and self._judge(frame, error)

    def raised_by_call(self, callee: object, error: BaseException) -> None:
        if kind_of(error) in (Kind.UNHASHABLE, Kind.NOT_AN_ARRAY) and self._is_rejected(callee, error):
            self._judge(None, error)

    def _is_rejected(self, callee: Any, error: BaseException) -> bool:
        fault = self.target.fault
        function = fault.defined
        if not any(fault.file.defines(function, f.__code__) for f in wrapped_functions(callee)):
            return False
        if self.target.code != "JXS101":
            return bool(re.search(rf"at path {parameter_of(fault)}\b", message_of(error)))
        jitted = getattr(callee, "__func__", callee)
        if function is None or not is_jitted(jitted):
            return True
        state = jitted.__getstate__()
        positional = [*function.args.posonlyargs, *function.args.args]
        marked = {
            parameter.arg for index, parameter in enumerate(positional) if index in state["static_argnums"]
        }
        return parameter_of(fault) in {*marked, *state["static_argnames"]}


def parameter_of(spot: Spot) -> str | None:
    return next((node.arg for node in spot.within_statement if isinstance(node, ast.arg)), None)


def _callees(frame: FrameType) -> list[Any]:
    """What the calls on the frame's row are calls of."""
    path = path_of(frame.f_code)
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as source:
            file = Sources({path: source.read()}).file(path)
    except (OSError, SyntaxError):
        return []
    calls = [n for n in file.nodes if isinstance(n, ast.Call) and n.lineno <= frame.f_lineno <= end_of(n)[0]]
    return [_looked_up(call.func, frame) for call in calls]


def _looked_up(node: ast.expr, frame: FrameType) -> Any:
    """Like `peek`, but through tables, `globals()` and `getattr`, which hide a call from the analysis."""
    if isinstance(node, ast.Subscript):
        table, key = _looked_up(node.value, frame), peek(node.slice, frame)
        with suppress(LookupError, TypeError):
            return table[key] if type(table) in (dict, list, tuple) else UNKNOWN
    elif isinstance(node, ast.Call):
        function, arguments = peek(node.func, frame), [peek(argument, frame) for argument in node.args]
        if function is globals:
            return frame.f_globals
        if function is getattr and len(arguments) > 1 and isinstance(arguments[1], str):
            return attribute(*arguments[:2])
    return peek(node, frame)


class RecursionWitness(ErrorWitness):
    """JXS303: the site must be part of the cycle, and not merely lead to it."""

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType) -> bool:
        if not isinstance(error, RecursionError):
            return super().raised(frame, error, traceback)
        return self.overflowed(error)

    def overflowed(self, error: BaseException) -> bool:
        visits = sum(
            any(site.holds(entry.tb_frame, entry.tb_lineno) for site in self.target.sites)
            for entry in entries(error.__traceback__)
        )
        # JAX itself stops a jitted function that re-enters with equal arguments, after one round.
        is_cycle = visits > 4 or (visits > 0 and "Recursively calling" in message_of(error) and is_tracing())
        return is_cycle and self._judge(None, error)


class LeakWitness(ErrorWitness):
    """JXS502: the tracer that JAX complains of, wherever that is, must be one that the store kept."""

    def __init__(self, target: Target, report: Callable[[Witness, Claim], None]) -> None:
        super().__init__(target, report)
        self._stored: dict[int, object] = {}

    def entered(self, spot: Spot, frame: FrameType) -> None:
        """A store cannot be refuted: the use that raises may be anywhere, and later."""

    def completed(self, spot: Spot, frame: FrameType, result: object) -> None:
        if spot is not self.target.fault or not spot.statement or not is_tracing():
            return
        kept = tracers_in([result, *_store_targets(spot.statement, frame)])
        self._stored.update({id(tracer): tracer for tracer in kept})
        if kept:
            self.report("unreached", "a tracer was stored, but nothing used it after its trace had ended")

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType) -> bool:
        if self.target.fault.holds(frame) and not has_class(error, ["UnexpectedTracerError"]):
            return kind_of(error) is Kind.LEAK and self._judge(frame, error)
        return self.used(error, frame)

    def used(self, error: BaseException, frame: FrameType | None = None) -> bool:
        if not self._stored or kind_of(error) is not Kind.LEAK:
            return False
        deepest = [entry for cause in causes(error) for entry in list(entries(cause.__traceback__))[-2:]]
        suspects = [value for entry in deepest for value in list(entry.tb_frame.f_locals.values())]
        is_ours = any(id(tracer) in self._stored for value in suspects for tracer in _shallow_tracers(value))
        return is_ours and self._judge(frame, error)


def _shallow_tracers(value: object) -> list[object]:
    return list(filter(is_tracer, value if isinstance(value, list | tuple) else [value]))


def stored_in(statement: ast.stmt) -> list[ast.expr]:
    """What holds the value that a statement stores: `a.b` of `a.b[k] = v` or `a.b.append(v)`."""
    holders: list[ast.expr] = []
    for node in ast.walk(statement):
        holder = None
        if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
            holder = node
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            holder = getattr(node.value.func, "value", None)
        while isinstance(holder, ast.Subscript):
            holder = holder.value
        if isinstance(holder, ast.Name | ast.Attribute):
            holders.append(holder)
    return holders


def _store_targets(statement: ast.stmt, frame: FrameType) -> list[Any]:
    values = [peek(holder, frame) for holder in stored_in(statement)]
    if values and all(tracers_in(value) for value in values):
        return values
    # The store is hidden behind `setattr`, a property or an object that is no pytree.
    named = values_in(statement, frame)
    return [*named, *(list(vars(value).values()) for value in named if _is_instance(value))]


def _is_instance(value: object) -> bool:
    return hasattr(value, "__dict__") and not is_tracer(value) and type(value).__module__ != "builtins"
