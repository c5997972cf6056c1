"""Chex's dataclass, and decorators that change nothing of interest."""

from __future__ import annotations

from jaxstatic_lint.engine import HANDLERS, Args, Value, models, transparent_decorator
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.frameworks import struct_decorator
from jaxstatic_lint.tracing.trees.pytrees import Registration


@models("chex.dataclass")
def chex_dataclass(vm: Machine, args: Args) -> Value:
    # Unlike the others, it has no static fields.
    return struct_decorator(vm, args, Registration(static=frozenset(), sorts_fields=True), False)


HANDLERS["chex.assert_max_traces"] = transparent_decorator
