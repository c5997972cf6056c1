"""JXS2xx and JXS3xx: a tracer stands where a concrete value is needed."""

from __future__ import annotations

from types import FrameType, TracebackType

from ..errors import NEEDS_A_VALUE, Kind
from ..frames import (
    entries,
)
from ..journal import message_of
from ..tracers import is_tracing
from .base import register
from .raising import TracingErrorWitness


class RecursionWitness(TracingErrorWitness):
    """JXS303: the site must be part of the cycle, and not merely lead to it."""

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType) -> bool:
        if not isinstance(error, RecursionError):
            return super().raised(frame, error, traceback)
        return self.escaped(error)

    def escaped(self, error: BaseException) -> bool:
        """The overflow may have hit our own hook, which then missed the frames on its way up."""
        if not isinstance(error, RecursionError):
            return False
        visits = sum(
            any(site.holds(entry.tb_frame, entry.tb_lineno) for site in self.target.sites)
            for entry in entries(error.__traceback__)
        )
        # JAX itself stops a jitted function that re-enters with equal arguments, after one round.
        is_cycle = visits > 4 or (visits > 0 and "Recursively calling" in message_of(error) and is_tracing())
        return is_cycle and self._judge(None, error)


def _register_use(code: str, *kinds: Kind) -> None:
    register(code, TracingErrorWitness, *kinds, needs_trace=True, takes_stand_in=True)


_register_use("JXS201", *NEEDS_A_VALUE, Kind.HASHED_TRACER)
_register_use("JXS202", *NEEDS_A_VALUE)
_register_use("JXS203", Kind.MASK, Kind.NOT_CONCRETE, Kind.MENTIONS_TRACER)
_register_use("JXS301", Kind.CONDITION, Kind.NOT_CONCRETE)
_register_use("JXS302", *NEEDS_A_VALUE, Kind.HASHED_TRACER, Kind.CONDITION)
register("JXS303", RecursionWitness, Kind.RECURSION, needs_trace=True)
