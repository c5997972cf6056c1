"""What an array is, as JAX describes it while tracing: its shape and its dtype."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from jaxstatic_lint.engine import SIZE, Value

#: The length of an axis: a `Const`, or a `Static` integer. `SIZE` is one of which nothing is known.
Size = Value

_KINDS = ("bool", "uint", "int", "float", "complex", "key")


class Aval(NamedTuple):
    """Each part may be unknown. While it `is_open`, any number of further axes stand before `sizes`.

    `dtype` is a name such as "float32", or only a kind such as "float", or "" if unknown.
    """

    sizes: tuple[Size, ...] = ()
    is_open: bool = True
    dtype: str = ""
    is_weak: bool | None = None

    @property
    def shape(self) -> tuple[Size, ...] | None:
        return None if self.is_open else self.sizes

    @property
    def rank(self) -> int | None:
        return None if self.is_open else len(self.sizes)

    @property
    def has_axes(self) -> bool:
        """Surely no scalar."""
        return bool(self.sizes)

    @property
    def kind(self) -> str:
        """ "bool", "int", "float", "complex" or "key"; "" if unknown."""
        kind = next((kind for kind in _KINDS if kind in self.dtype), "")
        return "int" if kind == "uint" else kind

    def with_shape(self, shape: Iterable[Size] | None) -> Aval:
        return Aval(() if shape is None else tuple(shape), shape is None, self.dtype, self.is_weak)

    def with_shape_of(self, other: Aval) -> Aval:
        return Aval(other.sizes, other.is_open, self.dtype, self.is_weak)

    def with_dtype(self, dtype: str, is_weak: bool | None = None) -> Aval:
        return Aval(self.sizes, self.is_open, dtype, is_weak)

    def without_shape(self) -> Aval:
        return self.with_shape(None)

    def without_first_axis(self) -> Aval:
        return self.with_shape(self.sizes[1:] if self.rank else None)

    def joined(self, other: Aval) -> Aval:
        """What is true of both."""
        pairs = zip(reversed(self.sizes), reversed(other.sizes), strict=False)
        sizes = [one if one.equality_key() == two.equality_key() else SIZE for one, two in pairs]
        return Aval(
            tuple(reversed(sizes)),
            self.rank is None or self.rank != other.rank,
            self.dtype if self.dtype == other.dtype else self.kind if self.kind == other.kind else "",
            self.is_weak if self.is_weak == other.is_weak else None,
        )


ANY_AVAL = Aval()
SCALAR = Aval((), False)
VECTOR = Aval((SIZE,), False)
#: Only known not to be a scalar.
SOME_AXES = Aval((SIZE,), True)
