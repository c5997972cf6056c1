"""The shapes that neural-network layers give, whichever library they are from.

Each function raises `Refusal` if the layer fails for every value of the symbols.
"""

from __future__ import annotations

from collections.abc import Sequence

from jaxstatic_lint.engine import SIZE, Const
from jaxstatic_lint.tracing.avals import shapes, sizes
from jaxstatic_lint.tracing.avals.aval import Aval
from jaxstatic_lint.tracing.avals.mismatches import Refusal
from jaxstatic_lint.tracing.avals.sizes import Size, number, spelt

#: "SAME", "VALID", or what is added before and after. None if unknown.
Padding = str | tuple[int, int] | None


def last_sizes(x: Aval, count: int, raises: str) -> tuple[Size, ...]:
    """The sizes of the axes that a layer works on. Any others are batch axes."""
    if len(x.sizes) >= count:
        return x.sizes[len(x.sizes) - count :]
    if not x.is_open:
        raise Refusal(raises, f"needs at least {shapes.axes(count)}, but gets {x}")
    return (SIZE,) * (count - len(x.sizes)) + x.sizes


def with_last_sizes(x: Aval, count: int, new: Sequence[Size]) -> Aval:
    return Aval((*x.sizes[: max(0, len(x.sizes) - count)], *new), x.is_open)


def require_features(x: Aval, found: Size, wanted: Size, raises: str) -> None:
    if sizes.surely_differ(found, wanted):
        problem = f"is built for `{spelt(wanted)}` features, but gets `{spelt(found)}` in {x}"
        advice = "build the layer with the size of its input, or change the input"
        raise Refusal(raises, problem, (wanted, found), advice)


def dense(x: Aval, inputs: Sequence[Size], outputs: Sequence[Size], raises: str = "TypeError") -> Aval:
    for found, wanted in zip(last_sizes(x, len(inputs), raises), inputs, strict=True):
        require_features(x, found, wanted, raises)
    return with_last_sizes(x, len(inputs), outputs)


def windows(
    size: Size, window: int | None, stride: int | None, padding: Padding, dilation: int | None = 1
) -> Size:
    """The length of one axis after a convolution or a pooling."""
    if stride is None or stride < 1 or padding is None:
        return SIZE
    if padding == "SAME":
        grown = 0
    elif window is None or dilation is None:
        return SIZE
    else:
        grown = (0 if isinstance(padding, str) else sum(padding)) - (window - 1) * dilation
    if (length := number(size)) is not None:
        return Const(max(0, (length + grown - 1) // stride + 1))
    return sizes.plus(size, grown) if stride == 1 else SIZE


def transposed_windows(
    size: Size, window: int | None, stride: int | None, padding: Padding, dilation: int | None = 1
) -> Size:
    """The length of one axis after `lax.conv_transpose`."""
    if stride is None or stride < 1 or padding is None:
        return SIZE
    if padding == "SAME":
        return sizes.times(size, stride)
    if window is None or dilation is None:
        return SIZE
    reach = (window - 1) * dilation + 1
    if isinstance(padding, str):
        return sizes.plus(sizes.times(size, stride), max(reach - stride, 0))
    return sizes.plus(sizes.times(size, stride), sum(padding) + 2 - stride - reach)


def require_divisible(size: Size, parts: Size, what: str, raises: str) -> None:
    """`what` names the parts, such as "heads"."""
    whole, count = number(size), number(parts)
    if whole is not None and count and whole % count:
        advice = f"choose a number of {what} that divides {whole}"
        raise Refusal(
            raises, f"cannot divide `{whole}` features among `{count}` {what}", (size, parts), advice
        )


def require_attention_mask(mask: Aval, query: Aval, key: Aval, heads: Size, raises: str) -> None:
    """The inputs are `[..., length, features]`, and the weights `[..., heads, queries, keys]`."""
    if len(query.sizes) < 2 or len(key.sizes) < 2:
        return
    weights = with_last_sizes(query, 2, (heads, query.sizes[-2], key.sizes[-2]))
    try:
        shapes.broadcast(mask, weights)
    except Refusal as refusal:
        problem = f"cannot broadcast the mask {mask} with the attention weights {weights}"
        advice = "give the mask the axes `[batch, 1, queries, keys]`; the second is for the heads"
        raise Refusal(raises, problem, refusal.sizes, advice) from None
