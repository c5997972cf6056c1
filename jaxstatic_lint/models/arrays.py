"""NumPy arrays, JAX arrays and tracers."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.containers import Seq
from jaxstatic_lint.engine.library import words
from jaxstatic_lint.engine.objects import Scope
from jaxstatic_lint.engine.paths import Site
from jaxstatic_lint.engine.values import (
    DOUBT,
    EITHER,
    ELEMENT_COUNT,
    FALSE,
    RANK,
    SIZE,
    TRUE,
    UNKNOWN,
    Const,
    Slice,
    Truth,
    Unknown,
    Value,
    python_type,
    static,
    truth_of,
)
from jaxstatic_lint.models import array_operators, events, indexing
from jaxstatic_lint.models.table import ARRAY_METHODS
from jaxstatic_lint.models.tracing import Root, Trace

if TYPE_CHECKING:
    from jaxstatic_lint.engine.machine import Machine

# How much is known of a value's structure. Each form promises all that the one before does.
TREE = 0  # Any pytree, None included.
NOT_NONE = 1
LEAF = 2  # Something numeric, going by its annotation or its use. It may still be a Ref or a wrapper.
ARRAY = 3

#: The rank of an array that is only known not to be a scalar.
SOME_AXES = -1
MAX_ROOTS = 4

_REFS = re.compile(r"Ref|(?<![a-z])refs?\b|pallas")
_SIZES = frozenset({"size", "nbytes", "itemsize"})
_VIEWS = frozenset({"T", "mT", "real", "imag"})
_NUMPY_METHODS = words(
    "astype copy reshape ravel flatten cumsum cumprod transpose round dot sum prod mean min max any all"
)
_CONVERSION_ERRORS = {
    "range": (events.INDEX_ERROR,),
    "index": (events.INDEX_ERROR,),
    "numpy": (events.ARRAY_ERROR,),
    "hash": ("TypeError",),
    "format": ("TypeError",),
    "percent": ("TypeError", events.CONCRETE_ERROR),
    "block_until_ready": ("AttributeError",),
}


class Method(Value):
    """An array's method. On a pytree of unknown structure it may be a field, so only a call tells."""

    __slots__ = ("name", "receiver")

    def __init__(self, receiver: Value, name: str) -> None:
        self.receiver = receiver
        self.name = name

    def call(self, vm: Machine, args: Args) -> Value:
        return vm.library.call(vm, self.name, args.prepend([self.receiver]))

    def is_none(self, vm: Machine) -> Truth:
        return DOUBT


class Array(Value):
    """With `roots` it is an abstract tracer; with only `tangents`, a differentiation tracer with a value.

    `is_direct`: only Python has touched it since its roots, so without them it would be a plain value.
    `token` is shared by arrays that are known to hold the same data. `loop` is a dynamic loop that its
    tangent has passed through, and `leak` the store that lets it outlive its `trace`.
    """

    __slots__ = (
        "born",
        "dtype",
        "form",
        "is_direct",
        "is_numpy",
        "leak",
        "loop",
        "rank",
        "roots",
        "shape",
        "tangents",
        "token",
        "trace",
    )

    is_array = True

    def __init__(self, born: int, form: int = ARRAY, dtype: str = "", rank: int | None = None) -> None:
        self.born = born
        self.form = form
        self.dtype = dtype
        self.rank = rank
        self.shape: tuple[Value, ...] | None = None
        self.is_numpy = False
        self.is_direct = False
        self.roots: tuple[Root, ...] = ()
        self.tangents: tuple[Root, ...] = ()
        self.trace: Trace | None = None
        self.token: object = None
        self.loop: tuple[Site, str] | None = None
        self.leak: Site | None = None

    def copy(self) -> Array:
        copy = Array(self.born, self.form, self.dtype, self.rank)
        copy.shape, copy.is_numpy, copy.is_direct = self.shape, self.is_numpy, self.is_direct
        copy.roots, copy.tangents, copy.trace = self.roots, self.tangents, self.trace
        copy.token, copy.loop, copy.leak = self.token or self, self.loop, self.leak
        return copy

    def with_form(self, form: int) -> Array:
        copy = self.copy()
        copy.form = form
        return copy

    def with_shape(self, shape: tuple[Value, ...] | None, rank: int | None = None) -> Array:
        """Changes this array, which must be new."""
        self.shape, self.rank = shape, rank if shape is None else len(shape)
        return self

    def is_usable(self, vm: Machine, node: ast.AST) -> bool:
        """False for a tracer whose trace has ended."""
        trace = self.trace
        if trace is None or trace.live:
            return True
        # A second call of the same function reuses its trace, and never gets here.
        is_retraced = any(
            other.site.node is trace.site.node or _is_same(other, trace) for other in vm.context.traces
        )
        if self.leak is not None and not is_retraced and self.form >= LEAF:
            raises = ("UnexpectedTracerError", events.CONCRETE_ERROR, events.ARRAY_ERROR)
            vm.emit(events.Leaked(self.leak, raises, trace, vm.site(node)))
        return False

    def needed(
        self, vm: Machine, node: ast.AST, raises: tuple[str, ...], use: events.Use, consumer: str = ""
    ) -> None:
        vm.emit(events.ValueNeeded(vm.site(node), raises, self, use, consumer))

    # Python's protocols

    def truth(self, vm: Machine, node: ast.AST) -> Truth:
        if self.is_usable(vm, node) and self.roots and self.form >= LEAF:
            raises = (events.BOOL_ERROR,) if self.rank == 0 else (events.BOOL_ERROR, "ValueError")
            self.needed(vm, node, raises, "condition")
        return EITHER if self.form >= LEAF and not self.is_numpy else DOUBT

    def convert(self, vm: Machine, how: str, node: ast.AST) -> None:
        if self.trace is None or not self.is_usable(vm, node):
            return
        if how == "mask":
            if self.roots and self.dtype == "bool" and self.rank:
                self.needed(vm, node, (events.MASK_ERROR, events.ARRAY_ERROR, "TypeError"), "mask")
        elif how == "slice":
            if self.roots and self.form >= NOT_NONE:
                self.needed(vm, node, ("IndexError", events.INDEX_ERROR, events.BOOL_ERROR), "slice")
        elif how not in ("hash", "format") or self.form >= LEAF:
            loses_derivative = how in ("float", "complex", "numpy", "tolist") or how.startswith("math.")
            if self.roots or (loses_derivative and how not in ("math.floor", "math.ceil")):
                raises = _CONVERSION_ERRORS.get(how, (events.CONCRETE_ERROR,))
                self.needed(vm, node, raises if self.rank == 0 else (*raises, "TypeError"), "conversion", how)

    def operate(
        self, vm: Machine, operator: ast.AST, other: Value | None, node: ast.AST, flipped: bool
    ) -> Value:
        return array_operators.operate(self, vm, operator, other, node, flipped)

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        if name == "shape":
            return shape_of(vm, self)
        if name == "ndim":
            return RANK if self.rank is None or self.rank == SOME_AXES else Const(self.rank)
        if name in _SIZES:
            return (
                UNKNOWN
                if self.form < LEAF
                else Const(1)
                if (name, self.rank) == ("size", 0)
                else ELEMENT_COUNT
            )
        if name == "dtype":
            return static("", False)
        if self.form < LEAF and name in ("items", "values"):
            return Method(self, "jax.Array." + name)
        if self.is_numpy and name in _VIEWS:
            return numpy_array(self.born, self.rank, self.form)
        if self.is_numpy:
            return Method(self, "numpy.ndarray." + name) if name in _NUMPY_METHODS else UNKNOWN
        if name in ARRAY_METHODS:
            return (
                Method(self, "jax.Array." + name)
                if self.form >= LEAF or name not in _ALSO_FIELDS
                else UNKNOWN
            )
        if name == "at":
            return indexing.Indexer(self)
        return derive(vm, (self,), node, "") if name in _VIEWS and self.form >= LEAF else UNKNOWN

    def part(self, form: int) -> Array:
        """A member of a pytree of unknown structure."""
        part = self.with_form(form)
        part.token, part.dtype = None, ""
        return part.with_shape(None)

    def item(self, vm: Machine, key: Value, node: ast.AST) -> Value:
        return indexing.indexed(vm, self, key, node)

    def is_surely_array(self, vm: Machine, key: Value) -> bool:
        """An argument that takes this key is an array or a Ref, and a file that has Refs speaks of them."""
        if self.form == ARRAY:
            return True
        is_numeric = (
            self.form == LEAF
            or key.is_array
            or (type(key) is Seq and any(type(p) is Slice for p in key.members()))
        )
        is_jitted = bool(self.roots) and self.roots[0].trace.name == "jax.jit" and vm.context.kernel is None
        return is_numeric and is_jitted and not _REFS.search(vm.frame.scope.source.text)

    def set_item(self, vm: Machine, key: Value, value: Value, node: ast.AST) -> None:
        if self.is_numpy:
            for part in (key, value):
                if isinstance(part, Array):
                    part.convert(vm, "numpy", node)
        elif self.is_surely_array(vm, key):
            vm.emit(events.ItemAssigned(vm.site(node), ("TypeError",), self))

    def elements(self, vm: Machine, node: ast.AST, count: int | None) -> tuple[Value, ...] | Value:
        if self.is_numpy or (self.form < LEAF and count is None):
            # Iterating over a dict gives its keys, which are static.
            return UNKNOWN
        row = self.part(TREE) if self.form < LEAF else self.row(vm, node)
        if count is None and self.shape and type(size := self.shape[0]) is Const and 0 <= size.value <= 8:
            count = size.value
        return row if count is None else tuple(self.numbered(row.another(), index) for index in range(count))

    def numbered(self, row: Value, index: int) -> Value:
        if isinstance(row, Array):
            row.token = (self.token or self, index)
        return row

    def row(self, vm: Machine, node: ast.AST) -> Value:
        row = derive(vm, (self,), node, "")
        if not isinstance(row, Array):
            return row
        row.form, row.dtype, row.is_direct = self.form, self.dtype, self.is_direct
        return row.with_shape(
            self.shape[1:] if self.shape else None, self.rank - 1 if self.rank and self.rank > 0 else None
        )

    def length(self) -> Value:
        return self.shape[0] if self.shape else SIZE if self.form >= LEAF else static("int")

    def instance_of(self, type_name: str) -> Truth:
        if self.form < ARRAY:
            return DOUBT
        short = type_name.rpartition(".")[2]
        if python_type(type_name) in (
            "int",
            "float",
            "bool",
            "complex",
            "str",
            "tuple",
            "list",
            "dict",
            "slice",
        ):
            return FALSE
        if type_name in ("jax.Array", "jax.numpy.ndarray"):
            return truth_of(not self.is_numpy)
        if type_name == "numpy.ndarray":
            return truth_of(self.is_numpy)
        is_tracer_test = short == "Tracer" and type_name.startswith("jax.")
        return TRUE if is_tracer_test and self.trace is not None else DOUBT

    def is_none(self, vm: Machine) -> Truth:
        if self.form > TREE:
            return FALSE
        if not vm.entry.explores_none:
            return DOUBT
        # A function whose callers are out of sight is written for both cases. Its helpers need not be.
        return EITHER if vm.frame.function is vm.entry.function else FALSE

    def not_none(self) -> Value:
        return self if self.form > TREE else self.with_form(NOT_NONE)

    def another(self) -> Value:
        copy = self.copy()
        copy.token = None
        return copy

    def annotated(self, vm: Machine, annotation: ast.expr, scope: Scope) -> Value:
        return self if self.form >= LEAF else vm.library.refined(vm, self, annotation, scope)

    def stored(self, vm: Machine, owner_born: int, node: ast.AST) -> Value:
        trace = self.trace
        if trace is None or not trace.live or not vm.heap.is_older(owner_born, trace.born):
            return self
        copy = self.copy()
        copy.leak = vm.site(node)
        return copy

    def merged(self, other: Value) -> Value | None:
        if not isinstance(other, Array) or (self.is_numpy, self.trace, self.leak) != (
            other.is_numpy,
            other.trace,
            other.leak,
        ):
            return None
        if bool(self.roots) != bool(other.roots):
            return None
        merged = self.with_form(min(self.form, other.form))
        merged.roots = _united(self.roots, other.roots)
        merged.tangents = tuple(
            root for root in self.tangents if any(o.trace is root.trace for o in other.tangents)
        )
        merged.is_direct = self.is_direct and other.is_direct and len(merged.roots) < MAX_ROOTS
        merged.dtype = self.dtype if self.dtype == other.dtype else ""
        merged.loop = self.loop and other.loop
        merged.token = None
        merged.born = max(self.born, other.born)
        rank = self.rank if self.rank == other.rank else SOME_AXES if self.rank and other.rank else None
        return merged.with_shape(self.shape if self.shape is other.shape else None, rank)

    def memo_key(self) -> object:
        if self.tangents or (self.trace is not None and not self.trace.live):
            return None
        shape = None if self.shape is None else tuple(getattr(size, "value", None) for size in self.shape)
        return (self.is_numpy, bool(self.roots), self.form, self.dtype, self.rank, shape, self.is_direct)


# Methods of arrays whose names other pytrees use for fields and methods of their own.
_ALSO_FIELDS = words("copy clone trace view repeat std var sort take compress choose searchsorted")


def _is_same(one: Trace, other: Trace) -> bool:
    return (
        one.function is not None and other.function is not None and one.function.node is other.function.node
    )


def numpy_array(born: int, rank: int | None = None, form: int = ARRAY) -> Array:
    """With the form `LEAF`, it may be one of NumPy's scalars instead, which have a hash."""
    array = Array(born, form, "", rank)
    array.is_numpy = True
    return array


def shape_of(vm: Machine, value: Value) -> Value:
    if not isinstance(value, Array):
        return vm.many("tuple", SIZE, True)
    if value.shape is not None:
        return vm.new_tuple(*value.shape)
    if value.rank is not None and value.rank >= 0:
        return vm.new_tuple(*[SIZE] * value.rank)
    return vm.many("tuple", SIZE, True)


def _united(first: tuple[Root, ...], second: tuple[Root, ...]) -> tuple[Root, ...]:
    """Arguments explain more than the constants that were staged beside them."""
    if not first or not second or first is second:
        return first or second
    if (first[0].kind == "staged") != (second[0].kind == "staged"):
        return second if first[0].kind == "staged" else first
    return (*first, *(root for root in second if root not in first))[:MAX_ROOTS]


def derive(
    vm: Machine, operands: Sequence[Array], node: ast.AST, name: str, is_smooth: bool = True
) -> Array | Unknown:
    """The result of a JAX operation: the function `name`, or an operator. Tangents pass if it `is_smooth`."""
    context = vm.context
    result = Array(vm.heap.clock)
    trace = context.staging
    for operand in operands:
        if operand.trace is not None:
            if not operand.is_usable(vm, node):
                return UNKNOWN
            result.roots = _united(result.roots, operand.roots)
            if is_smooth and operand.tangents:
                result.tangents = _united(result.tangents, operand.tangents)
                result.loop = result.loop or operand.loop
            if (operand.roots or is_smooth) and (trace is None or operand.trace.born > trace.born):
                trace = operand.trace
        if context.kernel is not None and is_captured(vm, operand, context.kernel):
            vm.emit(events.Captured(vm.site(node), ("ValueError",), operand, context.kernel))
    result.trace = trace
    roots = result.roots
    if context.staging is not None and (not roots or roots[0].kind == "staged"):
        result.is_direct = (
            all(operand.is_direct or operand.is_numpy for operand in operands) and len(roots) < MAX_ROOTS
        )
        if name or not roots:
            result.roots = (*roots[: MAX_ROOTS - 1], Root("staged", context.staging, vm.site(node), name))
    return result


def is_captured(vm: Machine, array: Array, kernel: Trace) -> bool:
    if array.is_numpy:
        return bool(array.rank)
    if array.trace is not None:
        return array.trace.born < kernel.born and array.form >= NOT_NONE
    return array.form == ARRAY and vm.heap.is_older(array.born, kernel.born)
