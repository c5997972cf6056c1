"""Flax linen: `init` and `apply` reach a module's methods, and lifted transforms wrap them."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    CONST_TRUE,
    HANDLERS,
    UNKNOWN,
    Args,
    BoundMethod,
    CallableValue,
    Class,
    Const,
    Dict,
    Instance,
    Native,
    Seq,
    Slot,
    Value,
    constants,
    get_attribute,
    kind_of,
    records,
    transparent_decorator,
    under,
    words,
)
from jaxstatic_lint.libraries.jax.api_calls import require_concrete
from jaxstatic_lint.libraries.jax.batching import axis_of
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.tracing.annotations import marked_as_loose
from jaxstatic_lint.tracing.boundary import Boundary
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.frameworks import Family, Layer, check_flags, family
from jaxstatic_lint.tracing.handles import LibraryTree, is_absent
from jaxstatic_lint.tracing.library_events import StateOutsideTransform
from jaxstatic_lint.tracing.transformed import Transformed, apply_transform

LINEN = "flax.linen"
_APPLY_OPTIONS = ("variables", "rngs", "method", "mutable", "capture_intermediates")
_IS_SET_UP = ".is_set_up"
_FLAGS = {"Dropout": ("deterministic",), "BatchNorm": ("use_running_average",)}


def _define(vm: Machine, cls: Class) -> None:
    records.make_record(vm, cls, "fields")


def _set_up(vm: Machine, module: Instance, node: ast.AST) -> None:
    vm.heap.write(module, _IS_SET_UP, CONST_TRUE)
    if setup := module.method("setup"):
        setup.call(vm, Args(node, []))
    for name, value in list(module.cells.items()):
        # A bound module freezes its lists and dicts.
        if type(value) is Seq and value.kind == "list":
            vm.heap.write(module, name, Seq(vm.heap.clock, "tuple", value.content))
        elif type(value) is Dict:
            vm.heap.write(module, name, marked_as_loose(vm.new_dict(value.entries)))


def _run(module: Instance, keeps_output: bool, vm: Machine, args: Args) -> Value:
    bound = vm.instance(module.cls, module.assumed)
    record = module.cls.record
    bound.cells.update(
        {name: value for name, value in module.cells.items() if record and name in record.fields}
    )
    _set_up(vm, bound, args.node)
    method = args.keywords.get("method")
    if method is None or is_absent(method):
        method = Const("__call__")
    if type(method) is Const and isinstance(method.value, str):
        target = get_attribute(vm, bound, method.value, args.node)
    else:
        target = BoundMethod(method.function if type(method) is BoundMethod else method, bound)
    if args.double_star is not None or (not args.positional and args.star is not None):
        return UNKNOWN
    output = target.call(vm, args.drop(1, *_APPLY_OPTIONS))
    is_alone = not any(name in args.keywords for name in ("mutable", "capture_intermediates"))
    return output if keeps_output and is_alone else UNKNOWN


def _inherit(vm: Machine, module: Instance, name: str, node: ast.AST) -> Value:
    if name in ("apply", "init", "init_with_output"):
        return Native(partial(_run, module, name == "apply"))
    if name == "clone":
        return Native(lambda vm, args: records.replaced(vm, module, args))
    if _IS_SET_UP not in module.cells:
        # A submodule is set up when it is first used. That is no store from inside a trace.
        copy = module.copy(vm)
        _set_up(vm, copy, node)
        value: Value = copy.cells.get(name, UNKNOWN)
        return value
    return UNKNOWN


family(Family("linen", _define, _inherit), f"{LINEN}.Module", f"{LINEN}.module.Module")


class _Layer(Layer):
    __slots__ = ()

    def call(self, vm: Machine, args: Args) -> Value:
        site = vm.site(args.node)
        if site.function is None:
            problem = "a linen module is called outside `init` and `apply`"
            advice = "call `module.apply(variables, ...)`"
            vm.emit(StateOutsideTransform(site, ("CallCompactUnboundModuleError",), problem, advice))
        return super().call(vm, args)


def _layer(name: str, vm: Machine, args: Args) -> Value:
    flags = _FLAGS.get(name, ())
    if name == "Dropout" and type(rate := args.at(0, "rate")) is Const and not rate.value:
        flags = ()
    check_flags(vm, flags, args)
    if name in ("Dense", "Conv", "ConvTranspose"):
        written = args.node_of("features" if "features" in args.keywords else 0)
        require_concrete(
            vm, args.at(0, "features"), written, f"{LINEN}.{name}", "features", {"raises": ["TypeError"]}
        )
    return _Layer(f"{LINEN}.{name}", flags)


for _name in words(
    "Dense DenseGeneral Conv ConvTranspose Embed LayerNorm RMSNorm GroupNorm BatchNorm Dropout"
):
    HANDLERS[f"{LINEN}.{_name}"] = partial(_layer, _name)
HANDLERS[f"{LINEN}.Sequential"] = lambda vm, args: LibraryTree(f"{LINEN}.Sequential")
HANDLERS.update(dict.fromkeys(under(LINEN, "compact nowrap"), transparent_decorator))


class _LiftedJit(Jit):
    """`self` has index 0, and is neither traced nor hashed by JAX."""

    numbers_option = (None, "static_argnums")
    reads_signature = compiles = False

    def __init__(self, vm: Machine, name: str, function: Value, options: Args) -> None:
        super().__init__(vm, name, function, options)
        self.hashes = self.takes_names = self.short_name == "jit"

    def argument(self, boundary: Boundary, slot: Slot, value: Value) -> Value:
        if slot == 0 or (type(value) is Instance and value.cls.family == "linen"):
            return value.copy(boundary.vm) if type(value) is Instance else UNKNOWN
        return super().argument(boundary, slot, value)


class _LiftedMap(Transformed):
    """`scan` and `vmap`. The axes count from after `self`, and for `scan` from after the carry."""

    is_entry_point = False

    def run(self, vm: Machine, args: Args) -> Value:
        is_scan = self.short_name == "scan"
        boundary = Boundary(vm, self.name, self.function, args, stages=is_scan, by=self)
        boundary.forget_shapes()
        axes = self.options.get(None, "in_axes") or Const(0)

        def argument(slot: Slot, value: Value) -> Value:
            if slot == 0:
                return value.copy(vm) if type(value) is Instance else UNKNOWN
            if isinstance(slot, str):
                return value if is_scan else UNKNOWN
            axis = Const(0) if is_scan and slot == 1 else axis_of(axes, slot - 1 - is_scan)
            if kind_of(axis) == "int":
                return boundary.traced(slot, value, reports=False)
            return value if not value.is_array or is_absent(axis) else UNKNOWN

        return boundary.leave(boundary.run(args.map(argument)))


def _lift(kind: type[Transformed], vm: Machine, name: str, target: Value, options: Args) -> Value:
    if type(target) is not Class:
        # Anything else may be a class, whose constructor is not transformed.
        return kind(vm, name, target, options) if isinstance(target, CallableValue) else UNKNOWN
    lifted = Class(vm.heap.clock, target.name, None, target.scope)
    lifted.mro, lifted.external = (lifted, *target.mro), target.external
    given = options.get(None, "methods")
    names = ["__call__"] if given is None else constants(given) if type(given) is Seq else None
    if names is None:
        return UNKNOWN
    for method in names:
        if found := target.find(method):
            lifted.cells[method] = kind(vm, name, found, options)
    return lifted


for _kind, _names in ((_LiftedJit, "jit remat checkpoint"), (_LiftedMap, "scan vmap")):
    for _name in under(LINEN, _names):
        HANDLERS[_name] = partial(apply_transform, partial(_lift, _kind), _name)
