"""What can be told of the shape of a JAX function's result."""

from __future__ import annotations

from jaxstatic_lint.engine import NUMBER_KINDS, SIZE, Args, Const, Seq, Static, Value, kind_of, words
from jaxstatic_lint.tracing import events
from jaxstatic_lint.tracing.arrays import Array
from jaxstatic_lint.tracing.aval import ANY_AVAL, SCALAR, SOME_AXES, VECTOR, Aval
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.table import Entry

_ELEMENTWISE = words(
    "sin cos tan tanh exp log log1p sqrt abs absolute square negative relu sigmoid gelu softplus softmax "
    "floor ceil sign astype copy array asarray zeros_like ones_like isnan isfinite logical_not nan_to_num"
)
_REDUCTIONS = words("sum prod mean std var min max amin amax all any argmin argmax median norm")
_HAS_AXES = words("arange linspace stack concatenate hstack vstack eye ravel flatten outer cumsum")
_BROADCASTING = words("maximum minimum add subtract multiply divide floor_divide mod power clip")


def _is_scalar(value: Value) -> bool:
    if isinstance(value, Array):
        return value.aval.rank == 0
    # An annotation such as `float` is often put on arrays too.
    return kind_of(value) in NUMBER_KINDS and not getattr(value, "doubtful", False)


def result_shape(vm: Machine, short: str, entry: Entry, args: Args) -> Aval:
    first = args.positional[0] if args.positional else None
    positional = entry["positional"]
    if short in ("array", "asarray") and type(first) is Seq:
        kernel, members = vm.context.kernel, first.members()
        if kernel is not None and len(members) > 1 and all(type(item) is Const for item in members):
            vm.emit(events.Captured(vm.site(args.node), ("ValueError",), None, kernel))
        return literal_shape(first)
    if short in _ELEMENTWISE and "shape" not in args.keywords and "ndmin" not in args.keywords:
        return first.aval if isinstance(first, Array) else SCALAR if first and _is_scalar(first) else ANY_AVAL
    if "shape" in positional:
        return shape_from(args.get(positional.index("shape"), "shape"))
    if short in _REDUCTIONS and len(args.positional) == 1 and not args.keywords and not args.is_open:
        return SCALAR
    if short == "arange" and len(args.positional) == 1 and type(first) is Const and kind_of(first) == "int":
        return VECTOR.with_shape((Const(max(0, first.value)),))
    if short in _BROADCASTING and not args.is_open and all(map(_is_scalar, args.values())):
        return SCALAR
    if short == "stack" and type(first) is Seq and first.items and isinstance(part := first.items[0], Array):
        return SOME_AXES if part.aval.rank is None else ANY_AVAL.with_shape((SIZE,) * (part.aval.rank + 1))
    if short in _HAS_AXES:
        return VECTOR if short in ("arange", "ravel", "flatten") else SOME_AXES
    return ANY_AVAL


def literal_shape(literal: Seq, depth: int = 0) -> Aval:
    """The shape of the array that a nested list gives."""
    items = literal.items
    if items and kind_of(items[0]) in NUMBER_KINDS:
        return VECTOR.with_shape((Const(len(items)),))
    if items and type(items[0]) is Seq and depth < 3 and (inner := literal_shape(items[0], depth + 1).shape):
        return ANY_AVAL.with_shape((Const(len(items)), *inner))
    return SOME_AXES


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


def shape_from(value: Value | None) -> Aval:
    """The shape that an argument such as that of `zeros` asks for."""
    sizes = value.items if type(value) is Seq else None
    if value is not None and kind_of(value) == "int":
        sizes = (value,)
    if sizes is None:
        return ANY_AVAL
    return ANY_AVAL.with_shape(
        size if kind_of(size) == "int" and not _is_negative(size) else SIZE for size in sizes
    )


def _is_negative(size: Value) -> bool:
    return type(size) is Const and size.value < 0
