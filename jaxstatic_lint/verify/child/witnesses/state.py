"""JXS5xx: mutation, side effects and the libraries' state."""

from __future__ import annotations

import ast
import re
from types import FrameType, TracebackType
from typing import Any

from ..errors import Kind, causes, has_class, kind_of
from ..frames import (
    entries,
    peek,
    values_in,
)
from ..places import Spot, Target, stored_in
from ..tracers import is_tracer, is_tracing, tracers_in
from .base import Report, register
from .raising import LateErrorWitness, RaisedWitness, TracingErrorWitness


class LeakWitness(TracingErrorWitness):
    """JXS502: the tracer that JAX complains of, wherever that is, must be one that the store kept."""

    def __init__(self, target: Target, report: Report) -> None:
        super().__init__(target, report)
        self._stored: dict[int, object] = {}

    @classmethod
    def made_up_lines(cls, target: Target, call: str, owner: str) -> list[str]:
        statement = target.fault.statement
        holders = [ast.unparse(holder) for holder in stored_in(statement)] if statement else []
        holders = [re.sub(r"^self\b", owner or "self", holder) for holder in holders]
        return [call, *(f"jax.tree.map(jnp.negative, {holder})" for holder in holders)]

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
        return self._used(error, frame)

    def raised_by_made_up_line(self, error: BaseException) -> None:
        self._used(error, None)

    def _used(self, error: BaseException, frame: FrameType | None) -> bool:
        if not self._stored or kind_of(error) is not Kind.LEAK:
            return False
        deepest = [entry for cause in causes(error) for entry in list(entries(cause.__traceback__))[-2:]]
        suspects = [value for entry in deepest for value in list(entry.tb_frame.f_locals.values())]
        is_ours = any(id(tracer) in self._stored for value in suspects for tracer in _shallow_tracers(value))
        return is_ours and self._judge(frame, error)


def _shallow_tracers(value: object) -> list[object]:
    return list(filter(is_tracer, value if isinstance(value, list | tuple) else [value]))


def _store_targets(statement: ast.stmt, frame: FrameType) -> list[Any]:
    values = [peek(holder, frame) for holder in stored_in(statement)]
    if values and all(tracers_in(value) for value in values):
        return values
    # The store is hidden behind `setattr`, a property or an object that is no pytree.
    named = values_in(statement, frame)
    return [*named, *(list(vars(value).values()) for value in named if _is_instance(value))]


def _is_instance(value: object) -> bool:
    return hasattr(value, "__dict__") and not is_tracer(value) and type(value).__module__ != "builtins"


class LibraryWitness(RaisedWitness):
    """JXS504 to JXS506. A function that is called without its library's transform raises in any case."""

    NEEDS_CALLERS = True


register("JXS501", TracingErrorWitness, Kind.IMMUTABLE)
register("JXS502", LeakWitness, Kind.LEAK, needs_trace=True, needs_transformed_callee=True)
register("JXS503", LateErrorWitness, Kind.REVERSE_MODE, needs_trace=True, needs_transformed_callee=True)
register("JXS504", LibraryWitness)
register("JXS505", LibraryWitness)
register("JXS506", LibraryWitness)
