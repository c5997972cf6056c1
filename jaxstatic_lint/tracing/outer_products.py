"""A column that meets a vector and gives a square, which is then summed away.

The square's sizes carry the mark, so it lasts for as long as the shape does. An axis that the code adds
has the size `ONE` itself; any other 1 was written as a size, such as that of a layer with one output.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxstatic_lint.engine import Const, Event, Origin, Site, Static
from jaxstatic_lint.tracing import sizes
from jaxstatic_lint.tracing.aval import Aval

if TYPE_CHECKING:
    from jaxstatic_lint.tracing.context import Machine


@dataclass(eq=False)
class OuterSummed(Event):
    """`site` is where the two met, and `total` the reduction."""

    column: Aval
    vector: Aval
    total: Site


class _Meeting(Origin):
    site: Site
    column: Aval
    vector: Aval


def marked(vm: Machine, node: ast.AST, avals: Sequence[Aval], result: Aval) -> Aval:
    """The broadcast `result` of two operands, with a mark if it is such a square."""
    if result.rank != 2 or len(avals) != 2 or {avals[0].rank, avals[1].rank} != {1, 2}:
        return result
    column, vector = avals if avals[0].rank == 2 else avals[::-1]
    size, width = column.sizes
    is_written = sizes.number(width) == 1 and sizes.origin_of(width) is not None
    # Two batches of unknown size that meet are the same batch.
    if not is_written or sizes.number(size) == 1 or sizes.number(size) != sizes.number(vector.sizes[0]):
        return result
    if sizes.surely_differ(size, vector.sizes[0]):
        return result
    meeting = _Meeting(vm.frame.scope.source, node)
    meeting.site, meeting.column, meeting.vector = vm.site(node), column, vector
    if type(size) is Const:
        return result.with_shape([Const(size.value, meeting)] * 2)
    return (
        result.with_shape([Static("int", False, size.formula, meeting)] * 2)
        if type(size) is Static
        else result
    )


def note_total(vm: Machine, node: ast.AST, aval: Aval) -> None:
    """The array is reduced to a scalar."""
    if aval.rank == 2 and not vm.is_guessing:
        meeting, other = map(sizes.origin_of, aval.sizes)
        if isinstance(meeting, _Meeting) and meeting is other:
            vm.emit(OuterSummed(meeting.site, (), meeting.column, meeting.vector, vm.site(node)))
