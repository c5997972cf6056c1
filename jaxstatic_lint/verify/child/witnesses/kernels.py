"""JXS4xx: Pallas."""

from __future__ import annotations

from ..errors import NEEDS_A_VALUE, Kind, kind_of
from ..frames import (
    wrapped_functions,
)
from .base import register
from .raising import LateErrorWitness, RaisedWitness, TracingErrorWitness

_MISUSED_REF = (*NEEDS_A_VALUE, Kind.HASHED_TRACER, Kind.NOT_AN_ARRAY, Kind.CONDITION, Kind.REF)


class LaunchWitness(LateErrorWitness):
    def raised_by_call(self, callee: object, error: BaseException) -> None:
        target, transform = self.target, self.target.transform
        if not transform:
            return
        # A `pallas_call` that is kept for later raises only when it is given operands.
        is_site = any(site.statement is transform.statement for site in target.sites)
        codes = [function.__code__ for function in wrapped_functions(callee)]
        if is_site and kind_of(error) and any(target.entry.file.defines(target.function, c) for c in codes):
            self._judge(None, error)


register("JXS401", TracingErrorWitness, *_MISUSED_REF, needs_trace=True)
register("JXS402", LaunchWitness, Kind.KERNEL_SIGNATURE)
register("JXS403", LaunchWitness, Kind.CAPTURE, needs_trace=True)
register("JXS404", TracingErrorWitness, *_MISUSED_REF, needs_trace=True, needs_transformed_callee=True)
register("JXS405", RaisedWitness)
