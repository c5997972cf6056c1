"""Arrays in a pytree's static fields. They pass a first call, and fail when a second is compared with it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxstatic_lint.engine import Const, Instance, Value
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.trees.pytrees import is_static_field, registration_of
from jaxstatic_lint.tracing.values.arrays import Array

if TYPE_CHECKING:
    from jaxstatic_lint.libraries.jax.jit import Jit


def has_several_elements(value: Value) -> bool:
    shape = value.aval.shape if isinstance(value, Array) else None
    return shape is not None and any(type(size) is Const and size.value > 1 for size in shape)


def _static_fields(instance: Instance) -> list[tuple[str, Value]]:
    registration = registration_of(instance.cls)
    if registration is None or registration.flatten is not None or registration.rebuild is not None:
        return []
    return [pair for pair in instance.cells.items() if is_static_field(instance.cls, registration, *pair)]


def check_call(vm: Machine, jit: Jit, boundary: Boundary) -> None:
    args = boundary.args
    for slot, value in args.slots():
        if type(value) is not Instance or jit.is_static(slot, args) is not False:
            continue
        fields = _static_fields(value)
        arrays = [(name, field) for name, field in fields if has_several_elements(field)]
        others = tuple(field.equality_key() for _, field in fields if type(field) is Const)
        if len(arrays) != 1 or len(others) != len(fields) - 1:
            continue
        # The comparison stops at the first field that differs.
        place, (name, array) = ("metadata", jit, slot, value.cls, others), arrays[0]
        first, site = vm.notes.path.cells.get(place) or (array, boundary.argument(slot))
        vm.heap.write(vm.notes.path, place, (first, site))
        if first is not array:
            vm.emit(
                events.IncomparableField(boundary.argument(slot), ("ValueError",), boundary.trace, name, site)
            )
