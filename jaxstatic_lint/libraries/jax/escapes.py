"""Ways to switch tracing off, and decorators that change nothing of interest."""

from __future__ import annotations

from collections.abc import Callable

from jaxstatic_lint.engine import (
    HANDLERS,
    NONE,
    UNKNOWN,
    Args,
    BoundMethod,
    CallableValue,
    Const,
    Native,
    Signature,
    Value,
    models,
    transparent_decorator,
    under,
)
from jaxstatic_lint.libraries.jax.staleness import note_cache_cleared
from jaxstatic_lint.tracing.context import Context, Machine

Change = Callable[[Context], Context]


class _Mode(Value):
    """A context manager, which is also a decorator."""

    __slots__ = ("change",)

    def __init__(self, change: Change) -> None:
        self.change = change

    def enter(self, vm: Machine) -> Value:
        vm.context = self.change(vm.context)
        return NONE

    def call(self, vm: Machine, args: Args) -> Value:
        return _InMode(args.at(0), self.change)


class _InMode(CallableValue):
    __slots__ = ("change", "function")

    def __init__(self, function: Value, change: Change) -> None:
        self.function = function
        self.change = change

    def call(self, vm: Machine, args: Args) -> Value:
        context, vm.context = vm.context, self.change(vm.context)
        try:
            return self.function.call(vm, args)
        finally:
            vm.context = context

    def signature(self, vm: Machine) -> Signature | None:
        return self.function.signature(vm)

    def bind(self, receiver: Value) -> Value:
        return BoundMethod(self, receiver)


def _without_staging(context: Context) -> Context:
    return Context(context.traces, None, None, context.is_disabled)


def _without_jit(context: Context) -> Context:
    return Context(context.traces, context.staging, context.kernel, True)


def _is_off(value: Value | None) -> bool:
    return type(value) is Const and not value.value


@models("jax.ensure_compile_time_eval", *under("jax.core", "ensure_compile_time_eval eval_context"))
def compile_time_eval(vm: Machine, args: Args) -> Value:
    return _Mode(_without_staging)


@models("jax.disable_jit")
def disable_jit(vm: Machine, args: Args) -> Value:
    return _Mode((lambda context: context) if _is_off(args.get(0, "disable")) else _without_jit)


@models("jax.config.update", "jax.config.config.update")
def update_config(vm: Machine, args: Args) -> Value:
    name = args.at(0)
    if type(name) is Const and name.value == "jax_disable_jit":
        context = vm.context
        vm.context = Context(context.traces, context.staging, context.kernel, not _is_off(args.at(1)))
    return NONE


@models("jax.clear_caches")
def clear_caches(vm: Machine, args: Args) -> Value:
    note_cache_cleared(vm)
    return NONE


@models("jax.named_scope", "jax.default_matmul_precision", "jax.default_device")
def harmless_mode(vm: Machine, args: Args) -> Value:
    return _Mode(lambda context: context)


@models("jax.experimental.checkify.checkify")
def checkify(vm: Machine, args: Args) -> Value:
    function = args.at(0, "f")
    return Native(
        lambda vm, inner: vm.new_tuple(
            UNKNOWN, function.call(vm, inner).another() if vm.context.staging else UNKNOWN
        )
    )


HANDLERS.update(dict.fromkeys(("jax.named_call", "jax.profiler.annotate_function"), transparent_decorator))
