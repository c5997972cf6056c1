"""`RNN`, which scans a cell over the time axis."""

from __future__ import annotations

from collections.abc import Callable

from jaxstatic_lint.engine import NONE, SIZE, SOME_INT, UNKNOWN, Args, Const, Instance, Seq, Value
from jaxstatic_lint.libraries.flax.axes import Mapping
from jaxstatic_lint.libraries.flax.layer_shapes import first_given, name_of
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.library_classes import option, setting
from jaxstatic_lint.tracing.values.handles import is_absent
from jaxstatic_lint.tracing.values.operands import aval_of


def over_time(vm: Machine, layer: Instance, args: Args, start: Callable[[Value, Value], Value]) -> Value:
    """`start` gives a cell's first carry, from the shape of one step's input."""
    cell, x = option(layer, "cell"), args.at(0, "inputs")
    is_time_major, returns_carry = (
        setting(first_given(args.get(None, name) or NONE, option(layer, name)))
        for name in ("time_major", "return_carry")
    )
    shape = aval_of(vm, x).shape
    # The user's own cell says how many of the last axes are features.
    is_known = (
        type(cell) is Instance
        and cell.cls.node is None
        and is_time_major is not None
        and shape
        and len(shape) > 1
    )
    axis = (0 if is_time_major else len(shape) - 2) if shape and is_known else None
    step = (
        vm.many("tuple", SIZE)
        if axis is None or not shape
        else vm.new_tuple(*shape[:axis], *shape[axis + 1 :])
    )
    given = args.get(None, "initial_carry")
    carry = start(cell, step) if given is None or is_absent(given) else given
    boundary = Boundary(vm, f"{name_of(layer)}", cell, Args(args.node, [cell]), stages=True)
    mapping, along = Mapping(boundary), SOME_INT if axis is None else Const(axis)
    result = boundary.run(Args(args.node, [boundary.traced(0, carry), mapping.enter(1, x, along)]))
    last, outputs = (
        result.items
        if type(result) is Seq and len(result.items or ()) == 2 and result.items
        else (UNKNOWN, UNKNOWN)
    )
    outputs = mapping.leave(outputs, along)
    if returns_carry is None:
        return UNKNOWN
    return vm.new_tuple(boundary.leave(last), outputs) if returns_carry else outputs
