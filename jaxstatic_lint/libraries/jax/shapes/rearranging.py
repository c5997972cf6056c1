"""Functions that move, join, cut or repeat the elements of arrays."""

from __future__ import annotations

from itertools import pairwise

from jaxstatic_lint.engine import SIZE, UNKNOWN, Const, Seq, Value, kind_of
from jaxstatic_lint.libraries.jax.shapes.call import (
    Call,
    Given,
    Result,
    axis_of,
    blurred,
    flattened,
    integer,
    integers,
    need_axes,
    need_one_dtype,
    replaced,
    shape_rule,
)
from jaxstatic_lint.tracing import index_avals, shapes, sizes
from jaxstatic_lint.tracing.aval import ANY_AVAL, SOME_AXES, Aval
from jaxstatic_lint.tracing.mismatches import Refusal
from jaxstatic_lint.tracing.shapes import EITHER_ERROR, against
from jaxstatic_lint.tracing.sizes import ONE, Size, number

AXIS_ERRORS = "ValueError IndexError"
MAX_PIECES = 32


@shape_rule("jax.numpy", "reshape")
def reshape(call: Call, a: Given, shape: Given) -> Aval:
    aval, target = call.aval(a), call.shape(shape)
    if target.shape is None:
        return aval.without_shape()
    given = shape.members() if type(shape) is Seq else (shape,)
    # An axis of size 1 is one that the code has added.
    wanted = [ONE if number(size) == 1 else size for size in target.sizes]
    free = [index for index, size in enumerate(given) if number(size) == -1]
    if aval.is_open or len(free) > 1:
        return aval.with_shape(wanted)
    have = sizes.product(aval.sizes)
    fixed = [size for index, size in enumerate(wanted) if index not in free]
    want = sizes.product(fixed)
    asked = f"`({', '.join('-1' if at in free else sizes.spelt(size) for at, size in enumerate(wanted))})`"
    suspects = sizes.unshared(aval.sizes, fixed)
    if not free and sizes.surely_differ(have, want):
        problem = f"cannot turn {aval} into {asked}: {against(have, want)} elements"
        raise Refusal("TypeError", problem, suspects, "the sizes must have the same product; one may be `-1`")
    if free:
        count, step = number(have), number(want)
        if count and step and count % step:
            raise Refusal(
                "TypeError", f"cannot turn {aval} into {asked}: `{step}` does not divide `{count}`", suspects
            )
        wanted[free[0]] = sizes.written_at(call.vm, sizes.quotient(have, want), call.args.node)
    return aval.with_shape(wanted)


@shape_rule("jax.numpy", "ravel")
def ravel(call: Call, a: Given) -> Aval:
    return flattened(call.aval(a))


@shape_rule("jax.numpy", "transpose permute_dims")
@shape_rule("jax.lax", "transpose")
def transpose(call: Call, a: Given, axes: Given = None) -> Aval:
    aval, order = call.aval(a), integers(axes)
    if axes is None:
        return blurred(aval) if aval.is_open else aval.with_shape(aval.sizes[::-1])
    if order is None:
        return blurred(aval)
    if len(aval.sizes) > len(order) or (not aval.is_open and len(aval.sizes) < len(order)):
        raise Refusal(EITHER_ERROR, f"is given an order for {shapes.axes(len(order))}, but gets {aval}")
    aval = aval.with_shape(need_axes(aval, len(order)).sizes)
    indices = [shapes.axis_index(axis, aval, EITHER_ERROR) or 0 for axis in order]
    if len(set(indices)) < len(indices):
        raise Refusal(EITHER_ERROR, f"is given an axis twice in `{order}`")
    return aval.with_shape(aval.sizes[index] for index in indices)


@shape_rule("jax.numpy", "swapaxes")
def swap(call: Call, a: Given, axis1: Given, axis2: Given) -> Aval:
    aval = call.aval(a)
    one, two = (axis_of(aval, axis, None, AXIS_ERRORS) for axis in (axis1, axis2))
    if one is None or two is None:
        return blurred(aval)
    return replaced(replaced(aval, one, aval.sizes[two]), two, aval.sizes[one])


@shape_rule("jax.numpy", "matrix_transpose")
def matrix_transpose(call: Call, x: Given) -> Aval:
    return swap(call, x, Const(-1), Const(-2))


@shape_rule("jax.numpy", "moveaxis")
def move(call: Call, a: Given, source: Given, destination: Given) -> Aval:
    aval = call.aval(a)
    start, end = axis_of(aval, source), axis_of(aval, destination)
    if start is None or end is None:
        return blurred(aval)
    moved = list(aval.sizes)
    moved.insert(end, moved.pop(start))
    return aval._replace(sizes=tuple(moved))


def _inserted(aval: Aval, axes: tuple[int, ...] | None, size: Size) -> Aval:
    indices = [shapes.axis_index(axis, aval, extra=len(axes or ())) for axis in axes or ()]
    known = sorted({index for index in indices if index is not None})
    if axes is None or len(known) < len(indices):
        return aval._replace(sizes=(SIZE,) * (len(aval.sizes) + len(indices)), is_open=True)
    result = list(aval.sizes)
    for index in known:
        result.insert(index, size)
    return aval._replace(sizes=tuple(result))


@shape_rule("jax.numpy", "expand_dims")
def expand(call: Call, a: Given, axis: Given) -> Aval:
    return _inserted(call.aval(a), integers(axis), ONE)


@shape_rule("jax.numpy", "squeeze")
def squeeze(call: Call, a: Given, axis: Given = None) -> Aval:
    aval, numbers = call.aval(a), integers(axis)
    if axis is None:
        if aval.is_open or any(number(size) is None for size in aval.sizes):
            return aval.without_shape()
        return aval.with_shape(size for size in aval.sizes if number(size) != 1)
    if numbers is None or (call.is_numpy and aval.rank == 0):
        return aval.without_shape()
    indices = [shapes.axis_index(axis, aval) for axis in numbers]
    for index in indices:
        if index is None:
            return aval.without_shape()
        if (number(size := aval.sizes[index]) or 1) != 1:
            raise Refusal(
                "ValueError", f"cannot drop an axis of size `{sizes.spelt(size)}` from {aval}", (size,)
            )
    return aval._replace(sizes=tuple(size for at, size in enumerate(aval.sizes) if at not in indices))


@shape_rule("jax.numpy", "broadcast_to")
def broadcast_to(call: Call, array: Given, shape: Given) -> Aval:
    aval, target = call.aval(array), call.shape(shape)
    shapes.broadcast_to(aval, target)
    return aval.with_shape_of(target)._replace(is_weak=False if aval.is_weak is False else None)


@shape_rule("jax.numpy", "broadcast_arrays")
def broadcast_arrays(call: Call, *arrays: Given) -> Result:
    avals = [call.aval(array) for array in arrays]
    shape = shapes.broadcast(*avals)
    return [shape.with_dtype(aval.dtype) for aval in avals]


@shape_rule("jax.numpy", "flip")
def flip(call: Call, m: Given, axis: Given = None) -> Aval:
    aval = call.aval(m)
    for index in integers(axis) or ():
        shapes.axis_index(index, aval)
    return aval


@shape_rule("jax.numpy", "roll")
def roll(call: Call, a: Given, shift: Given, axis: Given = None) -> Aval:
    return flip(call, a, axis)._replace(is_weak=None)


@shape_rule("jax.numpy", "fliplr flipud copy")
def same(call: Call, a: Given) -> Aval:
    return call.aval(a)


def lifted(aval: Aval, rank: int) -> Aval:
    if aval.is_open:
        return need_axes(aval, rank)
    return aval.with_shape((ONE,) * (rank - len(aval.sizes)) + aval.sizes)


@shape_rule("jax.numpy", "atleast_1d atleast_2d")
def at_least(call: Call, x: Given) -> Aval:
    return lifted(call.aval(x), int(call.short[-2]))


def _joined(call: Call, avals: list[Aval], axis: int | None) -> Aval:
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
    avals = call.avals(arrays)
    is_flat = axis is None and call.args.get(1, "axis") is not None
    if not avals:
        member = call.aval(arrays.members()[0]) if type(arrays) is Seq and arrays.members() else ANY_AVAL
        index = axis_of(member, axis, 0) if member.rank and not is_flat else None
        return SOME_AXES if index is None else call.typed(replaced(member, index, SIZE).with_dtype(""), dtype)
    return call.typed(
        _joined(call, list(map(flattened, avals)) if is_flat else avals, integer(axis, 0)), dtype
    )


@shape_rule("jax.lax", "concatenate")
def lax_concatenate(call: Call, operands: Given, dimension: Given) -> Aval:
    avals = call.avals(operands)
    if not avals or len(avals) < 2:
        return SOME_AXES
    need_one_dtype(avals)
    axis = integer(dimension)
    return _joined(call, avals, axis if axis is not None and 0 <= axis < len(avals[0].sizes) else None)


@shape_rule("jax.numpy", "append")
def append(call: Call, arr: Given, values: Given, axis: Given = None) -> Aval:
    avals = [call.aval(arr), call.aval(values)]
    return _joined(call, avals if axis else list(map(flattened, avals)), integer(axis, 0))


@shape_rule("jax.numpy", "hstack vstack column_stack")
def stack_along(call: Call, tup: Given) -> Aval:
    avals = call.avals(tup)
    if not avals or any(aval.is_open for aval in avals):
        return SOME_AXES
    if call.short == "hstack":
        return _joined(call, [lifted(aval, 1) for aval in avals], int(len(avals[0].sizes) > 1))
    if call.short == "vstack":
        return _joined(call, [lifted(aval, 2) for aval in avals], 0)
    return _joined(call, [a.with_shape((*a.sizes, ONE, ONE)[: max(2, len(a.sizes))]) for a in avals], 1)


@shape_rule("jax.numpy", "stack")
def stack(call: Call, arrays: Given, axis: Given = None, *, dtype: Given = None) -> Aval:
    if type(arrays) is not Seq or not arrays.members():
        return SOME_AXES
    avals = [call.aval(member) for member in arrays.members()]
    row = avals[0]
    for aval in avals[1:]:
        row = shapes.same_shape(row, aval, EITHER_ERROR)
    count = SIZE if arrays.items is None else sizes.written_at(call.vm, Const(len(avals)), call.args.node)
    at = integer(axis, 0)
    result = _inserted(row, (at,), count) if at is not None else blurred(_inserted(row, (-1,), count))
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
    if call.short == "split":
        problem = f"cannot cut the `{length}` of {aval} into `{count}` equal parts"
        raise Refusal(
            "ValueError", problem, (size, indices_or_sections or SIZE), "`array_split` allows uneven parts"
        )
    return [replaced(aval, index, Const(length // count + (at < length % count))) for at in range(count)]


@shape_rule("jax.numpy", "tile")
def tile(call: Call, A: Given, reps: Given) -> Aval:
    counts = sizes.as_shape(reps)
    if counts is None:
        return call.aval(A).without_shape()
    aval = lifted(call.aval(A), len(counts))
    counts = (ONE,) * (len(aval.sizes) - len(counts)) + counts
    return Aval(tuple(map(sizes.times, aval.sizes, counts)), aval.is_open, aval.dtype)


@shape_rule("jax.numpy", "repeat")
def repeat(call: Call, a: Given, repeats: Given, axis: Given = None) -> Aval:
    aval = call.aval(a)._replace(is_weak=None)
    aval = flattened(aval) if axis is None else aval
    if aval.rank == 0:
        return ANY_AVAL
    index = axis_of(aval, axis, 0, AXIS_ERRORS)
    is_even = index is not None and kind_of(repeats or UNKNOWN) == "int"
    return replaced(aval, index, sizes.times(aval.sizes[index or 0], call.size(repeats)) if is_even else SIZE)


def _widths(width: Value) -> Size:
    """What one axis gains from a number, or from a pair."""
    items = width.items if type(width) is Seq else (width,)
    if not items or len(items) > 2 or any((number(item) or 0) < 0 for item in items):
        return SIZE
    return sizes.plus(items[0], items[-1])


@shape_rule("jax.numpy", "pad")
def pad(
    call: Call, array: Given, pad_width: Given, mode: Given = None, *, constant_values: Given = None
) -> Aval:
    aval = call.aval(array)._replace(is_weak=None)
    rows = pad_width.items if type(pad_width) is Seq else None
    if pad_width is None or aval.rank == 0:
        return aval
    if not rows or not all(type(row) is Seq for row in rows):
        return aval._replace(sizes=tuple(sizes.plus(size, _widths(pad_width)) for size in aval.sizes))
    if len(rows) == 1 or aval.is_open:
        gain = _widths(rows[0]) if len(rows) == 1 else SIZE
        return aval._replace(sizes=tuple(sizes.plus(size, gain) for size in aval.sizes))
    if len(rows) != len(aval.sizes):
        raise Refusal("ValueError", f"is given widths for {shapes.axes(len(rows))}, but gets {aval}")
    padded = (sizes.plus(size, _widths(row)) for size, row in zip(aval.sizes, rows, strict=True))
    return aval.with_shape(sizes.written_at(call.vm, size, call.args.node) for size in padded)
