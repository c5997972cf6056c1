"""Effect handlers and plates, which are context managers, wrappers and decorators alike."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    NONE,
    SIZE,
    UNKNOWN,
    Args,
    CallableValue,
    Native,
    Signature,
    Value,
    models,
)
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.libraries.numpyro.distributions import SHAPE_SPEC
from jaxstatic_lint.libraries.numpyro.executions import Entered, handled, knows_all_handlers, stack
from jaxstatic_lint.tracing.avals import sizes
from jaxstatic_lint.tracing.avals.aval import Aval
from jaxstatic_lint.tracing.avals.sizes import Size, number
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.library_classes import reject
from jaxstatic_lint.tracing.registry import ALIASES
from jaxstatic_lint.tracing.values.arrays import derive
from jaxstatic_lint.tracing.values.handles import is_absent

#: Each handler's second parameter.
_OPTIONS = {
    **dict.fromkeys(("condition", "substitute", "do"), "data"),
    **dict.fromkeys(("reparam", "infer_config", "trace", "block", "lift", "collapse", "uncondition"), ""),
    "seed": "rng_seed",
    "replay": "trace",
    "scope": "prefix",
    "mask": "mask",
    "scale": "scale",
}


class Handler(CallableValue):
    __slots__ = ("function", "kind", "value")

    def __init__(self, kind: str, function: Value | None, value: Value) -> None:
        self.kind = kind
        self.function = function
        self.value = value

    @property
    def is_plain_function(self) -> bool:
        return False

    @property
    def is_worth_following(self) -> bool:
        return self.function is not None and self.function.is_worth_following

    def signature(self, vm: Machine) -> Signature | None:
        return self.function.signature(vm) if self.function and vm.spend() else None

    def call(self, vm: Machine, args: Args) -> Value:
        if self.function is None:
            return Handler(self.kind, args.at(0), self.value)
        entered = Entered(self.kind, self.value, vm.heap.tick())
        return handled(vm, entered, partial(self.function.call, vm, args)) if vm.spend() else UNKNOWN

    def enter(self, vm: Machine) -> Value:
        vm.context = vm.context.managed_by(Entered(self.kind, self.value, vm.heap.tick(), vm.frame.statement))
        return UNKNOWN

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        return Native(self._get_trace) if name == "get_trace" else UNKNOWN

    def _get_trace(self, vm: Machine, args: Args) -> Value:
        self.call(vm, args)
        return UNKNOWN


def _handler(kind: str, vm: Machine, args: Args) -> Value:
    function, value = args.get(0, "fn"), args.at(1, _OPTIONS[kind]) if _OPTIONS[kind] else UNKNOWN
    if kind == "scope" and len(args.values()) > 1 + (function is not None):
        value = UNKNOWN
    return Handler(kind, None if is_absent(function) else function, value)


HANDLERS.update({f"numpyro.handlers.{kind}": partial(_handler, kind) for kind in _OPTIONS})


class Plate(Value):
    __slots__ = ("dim", "node", "size")

    def __init__(self, node: ast.AST, size: Size, dim: int | None) -> None:
        self.node = node
        self.size = size
        self.dim = dim

    def enter(self, vm: Machine) -> Value:
        vm.context = vm.context.managed_by(
            Entered("plate", NONE, vm.heap.tick(), vm.frame.statement, self.dim, self.size)
        )
        indices = Aval((self.size,), False, "int")
        return derive(vm, (), vm.frame.statement or self.node, "numpyro.plate", aval=indices, is_direct=False)


@models("numpyro.plate")
def plate(vm: Machine, args: Args) -> Value:
    size, part, given = args.at(1, "size"), args.get(2, "subsample_size"), args.get(3, "dim")
    require_concrete(
        vm, size, args.node_of("size" if "size" in args.keywords else 1), "numpyro.plate", "size", SHAPE_SPEC
    )
    execution, handlers = stack(vm)
    taken = [handler.dim for handler in handlers if handler.kind == "plate"]
    is_known = None not in taken and knows_all_handlers(vm, execution, handlers) and not _is_hidden(handlers)
    dim = number(given)
    if is_absent(given):
        dim = next(free for free in range(-1, -len(taken) - 2, -1) if free not in taken) if is_known else None
    elif dim is not None and dim >= 0:
        return reject(
            vm, args.node, "ValueError", f"a plate is given `dim={dim}`", "count from the right: -1, -2"
        )
    elif dim is not None and dim in taken and not _is_hidden(handlers):
        return reject(
            vm, args.node, "AssertionError", f"two nested plates take `dim={dim}`", "give each its own"
        )
    # A guide or a handler may choose a subsample of its own.
    is_chosen = any(handler.kind in ("substitute", "replay") for handler in handlers) and not is_absent(part)
    length = SIZE if is_chosen else sizes.as_size(size if is_absent(part) else part, args.node_of(1))
    return Plate(args.node, length, dim if dim is None or dim > -sizes.MAX_RANK else None)


def _is_hidden(handlers: list[Entered]) -> bool:
    return any(handler.kind in ("block", "scan") for handler in handlers)


ALIASES.update(
    {
        f"numpyro.primitives.{name}": f"numpyro.{name}"
        for name in ("plate", "sample", "param", "deterministic", "factor")
    }
)
