"""Functions that join arrays, or cut one into several."""

from __future__ import annotations

from itertools import pairwise

from jaxstatic_lint.engine import SIZE, Const, Seq
from jaxstatic_lint.libraries.jax.shapes.call import (
    Call,
    Given,
    Result,
    axis_of,
    blurred,
    check_axis,
    flattened,
    integer,
    need_axes,
    need_one_dtype,
    replaced,
    shape_rule,
)
from jaxstatic_lint.libraries.jax.shapes.rearranging import AXIS_ERRORS, inserted, lifted
from jaxstatic_lint.tracing.avals import shapes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, SOME_AXES, Aval
from jaxstatic_lint.tracing.avals.mismatches import Refusal
from jaxstatic_lint.tracing.avals.shapes import EITHER_ERROR, against
from jaxstatic_lint.tracing.avals.sizes import ONE, number
from jaxstatic_lint.tracing.values import index_avals

MAX_PIECES = 32


def joined(call: Call, avals: list[Aval], axis: int | None) -> Aval:
    ranked = next((aval for aval in avals if not aval.is_open), None)
    if ranked is None:
        last = sizes.total(need_axes(aval, 1).sizes[-1] for aval in avals) if axis == -1 else SIZE
        return call.mixed(Aval((last,), True), avals)
    if ranked.rank == 0:
        raise Refusal(EITHER_ERROR, f"cannot join a scalar, {ranked}", advice="use `stack`, or add an axis")
    index = None if axis is None else shapes.axis_index(axis, ranked)
    result, lengths = list(ranked.sizes), []
    for aval in avals:
        if shapes.ranks_differ(ranked, aval):
            raise Refusal(EITHER_ERROR, f"needs equal ranks, but gets {ranked} and {aval}")
        for at, size in enumerate(need_axes(aval, len(result)).sizes):
            if at == index:
                lengths.append(size)
            elif index is not None and sizes.surely_differ(ranked.sizes[at], size):
                pair = ranked.sizes[at], size
                problem = f"cannot join {ranked} and {aval} along axis {axis}: {against(*pair)} on axis {at}"
                raise Refusal(EITHER_ERROR, problem, pair, "every other axis must have the same size in all")
            result[at] = sizes.unified(result[at], size)
    total = sizes.written_at(call.vm, sizes.total(lengths), call.args.node)
    shape = ranked.with_shape(result)
    return call.mixed(blurred(shape) if index is None else replaced(shape, index, total), avals)


@shape_rule("jax.numpy", "concatenate concat")
def concatenate(call: Call, arrays: Given, axis: Given = None, dtype: Given = None) -> Aval:
    check_axis(call, axis)
    avals = call.avals(arrays)
    is_flat = axis is None and call.args.get(1, "axis") is not None
    if (
        (whole := call.aval(arrays if type(arrays) is not Seq else None)).rank
        and whole.sizes[1:]
        and not is_flat
    ):
        row = whole.without_first_axis()._replace(is_weak=None)
        index = axis_of(row, axis, 0)
        return (
            call.typed(replaced(row, index, sizes.times(whole.sizes[0], row.sizes[index or 0])), dtype)
            if index is not None
            else SOME_AXES
        )
    if not avals:
        member = call.aval(arrays.members()[0]) if type(arrays) is Seq and arrays.members() else ANY_AVAL
        index = axis_of(member, axis, 0) if member.rank and not is_flat else None
        return SOME_AXES if index is None else call.typed(replaced(member, index, SIZE).with_dtype(""), dtype)
    return call.typed(
        joined(call, list(map(flattened, avals)) if is_flat else avals, integer(axis, 0)), dtype
    )


@shape_rule("jax.lax", "concatenate")
def lax_concatenate(call: Call, operands: Given, dimension: Given) -> Aval:
    avals = call.avals(operands)
    if not avals or len(avals) < 2:
        return SOME_AXES
    need_one_dtype(avals)
    axis = integer(dimension)
    return joined(call, avals, axis if axis is not None and 0 <= axis < len(avals[0].sizes) else None)


@shape_rule("jax.numpy", "append")
def append(call: Call, arr: Given, values: Given, axis: Given = None) -> Aval:
    avals = [call.aval(arr), call.aval(values)]
    return joined(call, avals if axis else list(map(flattened, avals)), integer(axis, 0))


@shape_rule("jax.numpy", "hstack vstack column_stack")
def stack_along(call: Call, tup: Given) -> Aval:
    avals = call.avals(tup)
    if not avals or any(aval.is_open for aval in avals):
        return SOME_AXES
    if call.short == "hstack":
        return joined(call, [lifted(aval, 1) for aval in avals], int(len(avals[0].sizes) > 1))
    if call.short == "vstack":
        return joined(call, [lifted(aval, 2) for aval in avals], 0)
    return joined(call, [a.with_shape((*a.sizes, ONE, ONE)[: max(2, len(a.sizes))]) for a in avals], 1)


@shape_rule("jax.numpy", "stack")
def stack(call: Call, arrays: Given, axis: Given = None, *, dtype: Given = None) -> Aval:
    check_axis(call, axis)
    if type(arrays) is not Seq or not arrays.members():
        return SOME_AXES
    avals = [call.aval(member) for member in arrays.members()]
    row = avals[0]
    for aval in avals[1:]:
        row = shapes.same_shape(row, aval, EITHER_ERROR)
    count = sizes.written_at(call.vm, sizes.as_size(arrays.length()), call.args.node)
    at = integer(axis, 0)
    result = inserted(row, (at,), count) if at is not None else blurred(inserted(row, (-1,), count))
    return call.typed(call.mixed(result, avals), dtype)


@shape_rule("jax.numpy", "split array_split")
def split(call: Call, ary: Given, indices_or_sections: Given, axis: Given = None) -> Result:
    aval = call.aval(ary)._replace(is_weak=None)
    index = axis_of(aval, axis, 0, AXIS_ERRORS)
    size = SIZE if index is None else aval.sizes[index]
    if type(indices_or_sections) is Seq and indices_or_sections.items is not None:
        points = [Const(None), *indices_or_sections.items, Const(None)]
        pieces = [
            index_avals.slice_length(size, start, stop, Const(None)) for start, stop in pairwise(points)
        ]
        return [replaced(aval, index, piece) for piece in pieces]
    count, length = number(indices_or_sections), number(size)
    if count is None or not 0 < count <= MAX_PIECES:
        return ANY_AVAL
    if length is None or not length % count:
        piece = sizes.written_at(call.vm, sizes.quotient(size, count), call.args.node)
        return [replaced(aval, index, piece)] * count
    if call.short != "array_split":
        problem = f"cannot cut the `{length}` of {aval} into `{count}` equal parts"
        raise Refusal(
            "ValueError", problem, (size, indices_or_sections or SIZE), "`array_split` allows uneven parts"
        )
    return [replaced(aval, index, Const(length // count + (at < length % count))) for at in range(count)]


@shape_rule("jax.numpy", "hsplit vsplit")
def split_along(call: Call, ary: Given, indices_or_sections: Given) -> Result:
    rank = call.aval(ary).rank
    if not rank or (rank == 1 and call.short == "vsplit"):
        return ANY_AVAL
    return split(call, ary, indices_or_sections, Const(int(call.short == "hsplit" and rank > 1)))


@shape_rule("jax.numpy", "unstack")
def unstack(call: Call, x: Given, *, axis: Given = None) -> Result:
    aval = call.aval(x)._replace(is_weak=None)
    index = axis_of(aval, axis, 0, AXIS_ERRORS)
    count = None if index is None else number(aval.sizes[index])
    return (replaced(aval, index),) * count if count and count <= MAX_PIECES else ANY_AVAL


@shape_rule("jax.numpy", "block")
def block(call: Call, arrays: Given) -> Aval:
    """Only the usual case: rows of matrices."""
    given = arrays.items or () if type(arrays) is Seq else ()
    is_flat = not any(type(row) is Seq and Seq in map(type, row.members()) for row in given)
    rows = [call.avals(row) for row in given if is_flat]
    if not rows or not all(row and all(aval.rank == 2 for aval in row) for row in rows):
        return ANY_AVAL
    return joined(call, [joined(call, row or [], 1) for row in rows], 0)


@shape_rule("jax.numpy", "dstack")
def stack_in_depth(call: Call, tup: Given) -> Aval:
    avals = call.avals(tup)
    if not avals or any(aval.rank not in (0, 1, 2, 3) for aval in avals):
        return SOME_AXES
    return joined(call, [aval.with_shape((*lifted(aval, 2).sizes, ONE)[:3]) for aval in avals], 2)
