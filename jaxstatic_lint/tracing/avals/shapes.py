"""What most operations do with shapes. Each raises `Refusal` if it fails for every value of the symbols."""

from __future__ import annotations

from collections.abc import Sequence

from jaxstatic_lint.engine import SIZE
from jaxstatic_lint.tracing.avals import dtypes, sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, SCALAR, Aval
from jaxstatic_lint.tracing.avals.mismatches import Refusal
from jaxstatic_lint.tracing.avals.sizes import Size, spelt

EITHER_ERROR = "TypeError ValueError"


def broadcast(*avals: Aval, raises: str = EITHER_ERROR) -> Aval:
    """The shape that all stretch to, with no dtype."""
    shaped = [aval for aval in avals if aval.sizes or aval.is_open]
    if len(shaped) < 2:
        return ANY_AVAL.with_shape_of(shaped[0]) if shaped else SCALAR
    if len(shaped) == 2 and shaped[0].sizes == shaped[1].sizes and shaped[0].is_open == shaped[1].is_open:
        # The commonest case: the very same sizes.
        return Aval(shaped[0].sizes, shaped[0].is_open)
    result: list[Size] = []
    for back in range(1, max(len(aval.sizes) for aval in shaped) + 1):
        size: Size = sizes.ONE
        owner = shaped[0]
        for aval in shaped:
            other = aval.sizes[-back] if back <= len(aval.sizes) else SIZE if aval.is_open else sizes.ONE
            if sizes.cannot_broadcast(size, other):
                problem = f"cannot broadcast {owner} with {aval}: {against(size, other)} on axis {-back}"
                advice = (
                    "axes are matched from the last; add one with `[:, None]`, or transpose, to line them up"
                )
                raise Refusal(raises, problem, (size, other), advice)
            size = sizes.stretched(size, other)
            owner = aval if size is other else owner
        result.append(size)
    return Aval(tuple(reversed(result)), any(aval.is_open for aval in shaped))


def broadcast_to(source: Aval, target: Aval, raises: str = "ValueError") -> None:
    """Only the source may stretch."""
    problem = "cannot broadcast {} to {}"
    if not target.is_open and len(source.sizes) > len(target.sizes):
        raise Refusal(raises, problem.format(source, target) + ", which has fewer axes")
    for have, want in zip(source.sizes[::-1], target.sizes[::-1], strict=False):
        if sizes.surely_differ(have, want) and not sizes.may_be_one(have):
            raise Refusal(raises, f"{problem.format(source, target)}: {against(have, want)}", (have, want))


def surely_differ(one: Aval, two: Aval) -> bool:
    """In rank or in a size. Dtypes are not looked at."""
    return ranks_differ(one, two) or sizes.first_difference(one.sizes, two.sizes) is not None


def ranks_differ(one: Aval, two: Aval) -> bool:
    return any(not a.is_open and len(a.sizes) < len(b.sizes) for a, b in ((one, two), (two, one)))


def same_shape(one: Aval, two: Aval, raises: str) -> Aval:
    """The first, with what either tells of a shape that they must share."""
    if surely_differ(one, two):
        pair = () if ranks_differ(one, two) else sizes.first_difference(one.sizes, two.sizes) or ()
        raise Refusal(raises, f"needs equal shapes, but gets {one} and {two}", pair)
    if one.is_open or two.is_open:
        return one.with_shape_of(two) if one.is_open else one
    return one.with_shape(map(sizes.unified, one.sizes, two.sizes))


def axis_index(axis: int, aval: Aval, raises: str = "ValueError", extra: int = 0) -> int | None:
    """An index into `aval.sizes`, once `extra` axes are added. None if the axis is in the unknown part."""
    rank = len(aval.sizes) + extra
    if aval.is_open:
        return rank + axis if -rank <= axis < 0 else None
    if not -rank <= axis < rank:
        raise Refusal(raises, f"has no axis {axis} to work on: {aval} has {axes(len(aval.sizes))}")
    return axis % rank


def matmul(left: Aval, right: Aval, raises: str = EITHER_ERROR) -> Aval:
    """The shape of `left @ right`, with no dtype."""
    if left.rank == 0 or right.rank == 0:
        raise Refusal(raises, f"takes no scalar, but gets {left} and {right}", advice="scale with `*`")
    if not right.sizes or (right.is_open and len(right.sizes) < 2):
        return ANY_AVAL
    if left.sizes:
        contract(left, left.sizes[-1], right, right.sizes[-min(2, len(right.sizes))], raises)
    if right.rank == 1:
        return Aval(left.sizes[:-1], left.is_open)
    if left.rank == 1:
        return Aval(right.sizes[:-2] + right.sizes[-1:], right.is_open)
    if len(left.sizes) < 2:
        return Aval(right.sizes[-1:], True)
    try:
        batch = broadcast(Aval(left.sizes[:-2], left.is_open), Aval(right.sizes[:-2], right.is_open))
    except Refusal as refusal:
        problem = f"cannot broadcast the leading axes of {left} and {right}: {against(*refusal.sizes)}"
        raise Refusal(raises, problem, refusal.sizes) from None
    return Aval((*batch.sizes, left.sizes[-2], right.sizes[-1]), batch.is_open)


def contract(left: Aval, one: Size, right: Aval, two: Size, raises: str) -> None:
    """Two axes that are summed over together. Size 1 does not stretch here."""
    if sizes.surely_differ(one, two):
        problem = f"cannot contract {left} with {right}: {against(one, two)}"
        advice = (
            "the axes that are summed over must be equal; check the operands' order, and for a missing `.T`"
        )
        raise Refusal(raises, problem, (one, two), advice)


def promoted(avals: Sequence[Aval], is_x64: bool | None) -> dtypes.Typed:
    """The type that `jax.numpy` gives to a mix of these."""
    typed: dtypes.Typed = (avals[0].dtype, avals[0].is_weak) if avals else ("", None)
    for aval in avals[1:]:
        typed = dtypes.promoted(typed, (aval.dtype, aval.is_weak), is_x64)
    return typed


def against(one: Size, two: Size) -> str:
    return f"`{spelt(one)}` against `{spelt(two)}`"


def axes(count: int) -> str:
    return "no axes" if not count else "1 axis" if count == 1 else f"{count} axes"
