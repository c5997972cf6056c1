"""Matching arrays against annotations as jaxtyping does, and making arrays that match."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import lru_cache

from jaxstatic_lint.engine import SIZE, Const, Instance, Site, Value, formulas, integers
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.tracing.avals import shapes, sizes
from jaxstatic_lint.tracing.avals.array_types import ArrayType, Axis
from jaxstatic_lint.tracing.avals.aval import Aval
from jaxstatic_lint.tracing.avals.mismatches import Refusal
from jaxstatic_lint.tracing.avals.sizes import Size, spelt


class NameClash(Refusal):
    """The array would match by itself, but another has given one of its names a different size."""


class Bindings:
    """The sizes that one call has given to names so far, each with the value that gave it.

    `arguments` are for expressions such as `{width}+1`.
    """

    def __init__(self, arguments: Mapping[str, Value]) -> None:
        self.arguments = arguments
        self.sizes: dict[str, tuple[Size, str]] = {}
        self._runs: dict[str, tuple[Aval, bool, str]] = {}

    def copy(self) -> Bindings:
        other = Bindings(self.arguments)
        other.sizes, other._runs = dict(self.sizes), dict(self._runs)
        return other

    def match(self, declared: ArrayType, aval: Aval, owner: str) -> None:
        """Raises `Refusal`, whose problem is a clause. `owner` names the value."""
        if declared.category.refuses(aval.dtype):
            raise Refusal("", f"its dtype is no `{declared.category.name}`")
        head, variadic, tail = _parts(declared)
        count, rank = len(head) + len(tail), len(aval.sizes)
        if (rank > count and variadic is None) or (rank < count and not aval.is_open):
            wanted = f"{'' if variadic is None else 'at least '}{count}"
            raise Refusal("", f"it has {'at least ' * aval.is_open}{shapes.axes(rank)}, not {wanted}")
        pairs = [*zip(tail[::-1], aval.sizes[::-1], strict=False)][::-1]
        for axis, size in pairs if aval.is_open else (*zip(head, aval.sizes, strict=False), *pairs):
            self._match_axis(axis, size, owner)
        if variadic is not None and variadic.text and not aval.is_open:
            self._match_run(variadic, Aval(aval.sizes[len(head) : rank - len(tail)], False), owner)

    def _match_axis(self, axis: Axis, size: Size, owner: str) -> None:
        if not axis.text or (axis.stretches and sizes.may_be_one(size)):
            return
        wanted, giver = self.sizes.get(axis.text) or (self.size_of(axis), "")
        if _contradicts(size, wanted):
            if axis.text == spelt(wanted):
                problem = f"it has `{spelt(size)}` in place of `{axis.text}`"
            else:
                given = f" in {giver}" if giver else ""
                problem = f"`{axis.text}` is `{spelt(size)}` here and `{spelt(wanted)}`{given}"
            is_own = giver == owner or axis.text.isdecimal()
            raise (Refusal if is_own else NameClash)("", problem, (size, wanted))
        if axis.text.isidentifier() and (better := sizes.unified(wanted, size)) is not wanted:
            self.sizes[axis.text] = better, owner

    def _match_run(self, axis: Axis, run: Aval, owner: str) -> None:
        earlier, stretched, giver = self._runs.setdefault(axis.text, (run, axis.stretches, owner))
        try:
            if stretched and axis.stretches:
                self._runs[axis.text] = shapes.broadcast(earlier, run), True, giver
            elif stretched:
                shapes.broadcast_to(earlier, run)
                self._runs[axis.text] = run, False, owner
            elif axis.stretches:
                shapes.broadcast_to(run, earlier)
            else:
                shapes.same_shape(run, earlier, "")
        except Refusal as refusal:
            problem = f"`*{axis.text}` is {run} here and {earlier} in {giver}"
            raise NameClash("", problem, refusal.sizes) from None

    def size_of(self, axis: Axis) -> Size:
        if axis.text in self.sizes:
            return self.sizes[axis.text][0]
        size = self._calculated(_expression(axis.text)) if axis.text else SIZE
        return SIZE if type(size) is Const and not 0 <= size.value < sizes.MAX_SIZE else size

    def _calculated(self, node: ast.expr) -> Size:
        if isinstance(node, ast.Constant) and type(node.value) is int:
            return Const(node.value)
        if isinstance(node, ast.Name):
            return self.sizes.get(node.id, (SIZE,))[0]
        if isinstance(node, ast.Set):
            given = self._argument(node.elts[0])
            return SIZE if integers.formula_of(given) is None else given
        if not isinstance(node, ast.BinOp):
            return SIZE
        left, right = self._calculated(node.left), self._calculated(node.right)
        if isinstance(node.op, ast.FloorDiv):
            return sizes.quotient(left, right)
        return integers.calculated(type(node.op), left, right) or SIZE

    def _argument(self, node: ast.expr) -> Value:
        if not isinstance(node, ast.Attribute):
            return self.arguments.get(getattr(node, "id", ""), SIZE)
        owner = self._argument(node.value)
        return owner.cells.get(node.attr, SIZE) if type(owner) is Instance else SIZE

    def promise(self, declared: ArrayType, owner: str, site: Site) -> None:
        """Give each new name a symbol. The code must work when those of one `Bindings` differ."""
        for axis in declared.axes:
            if axis.text.isidentifier() and not axis.is_variadic and axis.text not in self.sizes:
                self.sizes[axis.text] = sizes.named(axis.text, self, site), owner

    def aval_of(self, declared: ArrayType) -> Aval:
        """What is true of every array that matches."""
        head, variadic, tail = _parts(declared)
        run, stretched, _ = self._runs.get(variadic.text if variadic else "", (None, True, ""))
        if variadic is not None and (run is None or stretched or variadic.stretches):
            return Aval(tuple(map(self.size_of, tail)), True, declared.category.dtype)
        shape = (*map(self.size_of, head), *(run.sizes if run else ()), *map(self.size_of, tail))
        return Aval(dtype=declared.category.dtype).with_shape(shape)


def _parts(declared: ArrayType) -> tuple[tuple[Axis, ...], Axis | None, tuple[Axis, ...]]:
    """The axes before the variadic one, that one, and those after it."""
    axes = declared.axes
    at = next((index for index, axis in enumerate(axes) if axis.is_variadic), None)
    return ((), None, axes) if at is None else (axes[:at], axes[at], axes[at + 1 :])


@lru_cache(maxsize=1024)
def _expression(text: str) -> ast.expr:
    return outline.unquoted(ast.Constant(text))


def _contradicts(size: Size, wanted: Size) -> bool:
    """A promised name stands for any size, so `2*n` is no `n`, and neither is an axis that is kept as 1."""
    if sizes.surely_differ(size, wanted):
        return True
    if sizes.may_be_one(wanted) or type(wanted) is Const:
        return False
    if type(size) is Const:
        return bool(size.value == 1)
    excess = integers.formula_of(sizes.minus(size, wanted))
    is_promised = excess is not None and all(symbol.promise for symbol in formulas.symbols_in(excess))
    return is_promised and len({factor > 0 for _, factor in excess or ()}) == 1
