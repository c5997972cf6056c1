"""What can be told of the shape of a JAX function's result."""

from __future__ import annotations

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.containers import Seq
from jaxstatic_lint.engine.library import words
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.values import NUMBER_KINDS, SIZE, Const, Static, Value, kind_of
from jaxstatic_lint.models import events
from jaxstatic_lint.models.arrays import SOME_AXES, Array
from jaxstatic_lint.models.table import Entry

_ELEMENTWISE = words(
    "sin cos tan tanh exp log log1p sqrt abs absolute square negative relu sigmoid gelu softplus softmax "
    "floor ceil sign astype copy array asarray zeros_like ones_like isnan isfinite logical_not nan_to_num"
)
_REDUCTIONS = words("sum prod mean std var min max amin amax all any argmin argmax median norm")
_HAS_AXES = words("arange linspace stack concatenate hstack vstack eye ravel flatten outer cumsum")
_BROADCASTING = words("maximum minimum add subtract multiply divide floor_divide mod power clip")


def _is_scalar(value: Value) -> bool:
    if isinstance(value, Array):
        return value.rank == 0
    # An annotation such as `float` is often put on arrays too.
    return kind_of(value) in NUMBER_KINDS and not getattr(value, "doubtful", False)


def give_shape(vm: Machine, result: Array, short: str, entry: Entry, args: Args) -> None:
    first = args.positional[0] if args.positional else None
    positional = entry["positional"]
    if short in ("array", "asarray") and type(first) is Seq:
        result.with_shape(*literal_shape(first))
        kernel = vm.context.kernel
        if (
            kernel is not None
            and len(first.members()) > 1
            and all(type(item) is Const for item in first.members())
        ):
            vm.emit(events.Captured(vm.site(args.node), ("ValueError",), None, kernel))
    elif short in _ELEMENTWISE and "shape" not in args.keywords and "ndmin" not in args.keywords:
        if isinstance(first, Array):
            result.with_shape(first.shape, first.rank)
        elif first is not None and _is_scalar(first):
            result.with_shape(())
    elif "shape" in positional:
        result.with_shape(*shape_from(args.get(positional.index("shape"), "shape")))
    elif short in _REDUCTIONS and len(args.positional) == 1 and not args.keywords and not args.is_open:
        result.with_shape(())
    elif (
        short == "arange"
        and len(args.positional) == 1
        and type(first) is Const
        and kind_of(first) in ("int", "float")
    ):
        result.with_shape((Const(max(0, -int(-first.value // 1))),) if abs(first.value) < 1 << 40 else None)
    elif short in _BROADCASTING and not args.is_open and all(map(_is_scalar, args.values())):
        result.with_shape(())
    elif (
        short == "stack" and type(first) is Seq and first.items and isinstance(part := first.items[0], Array)
    ):
        result.with_shape(None, SOME_AXES if part.rank is None or part.rank < 0 else part.rank + 1)
    elif short in _HAS_AXES:
        result.with_shape(None, 1 if short in ("arange", "ravel", "flatten") else SOME_AXES)


def literal_shape(literal: Seq, depth: int = 0) -> tuple[tuple[Value, ...] | None, int | None]:
    """The shape and rank of the array that a nested list gives."""
    items = literal.items
    if items and kind_of(items[0]) in NUMBER_KINDS:
        return (Const(len(items)),), 1
    if items and type(items[0]) is Seq and depth < 3 and (inner := literal_shape(items[0], depth + 1)[0]):
        return (Const(len(items)), *inner), len(inner) + 1
    return None, SOME_AXES


def literal_dtype(literal: Seq) -> str:
    kinds = {kind_of(member) for member in literal.members()}
    if kinds == {"float", "int"}:
        return "float"
    return (
        kinds.pop()
        if len(kinds) == 1
        and kinds <= {"bool", "int", "float"}
        and not any(map(_is_loose_number, literal.members()))
        else ""
    )


def _is_loose_number(value: Value) -> bool:
    return type(value) is Static and value.doubtful and value.kind == "int"


def shape_from(value: Value | None) -> tuple[tuple[Value, ...] | None, int | None]:
    """The shape and rank that an argument such as that of `zeros` asks for."""
    sizes = value.items if type(value) is Seq else None
    if value is not None and kind_of(value) == "int":
        sizes = (value,)
    if sizes is None:
        return None, None
    return tuple(
        size if type(size) in (Const, Static) and kind_of(size) == "int" and not _is_negative(size) else SIZE
        for size in sizes
    ), len(sizes)


def _is_negative(size: Value) -> bool:
    return type(size) is Const and size.value < 0
