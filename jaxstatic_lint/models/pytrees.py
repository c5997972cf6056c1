"""The structure of pytrees, and how classes become pytrees."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass

from jaxstatic_lint.engine import records
from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.attributes import get_attribute
from jaxstatic_lint.engine.containers import Dict, Entries, Many, Seq, constants
from jaxstatic_lint.engine.library import models, under
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.objects import Class, Instance, Native, Partial
from jaxstatic_lint.engine.paths import Raised
from jaxstatic_lint.engine.subscripts import content_of
from jaxstatic_lint.engine.values import NONE, UNKNOWN, Const, Union, Value
from jaxstatic_lint.models.handles import State, is_absent

MAX_DEPTH = 6
SEQUENCES = ("tuple", "list", "sequence")
#: Called with a leaf and its depth in the tree.
Change = Callable[[Value, int], Value]


@dataclass(frozen=True)
class Registration:
    """How a class is flattened: by its own functions, or else by its fields.

    `static` names the static fields, if the fields do not say so themselves. `only_arrays`: every
    other attribute is static. `reinitialises`: `__post_init__` runs on each rebuilt instance.
    """

    flatten: Value | None = None
    unflatten: Value | None = None
    static: frozenset[str] | None = None
    only_arrays: bool = False
    reinitialises: bool = False


BY_FIELDS = Registration()
BY_CONSTRUCTOR = Registration(reinitialises=True)
_UNSEEN = Registration(UNKNOWN, UNKNOWN)


def registration_of(cls: Class) -> Registration | None:
    found: Registration | None = cls.own_trait("pytree")
    return found or (BY_FIELDS if cls.family == "namedtuple" else None)


def is_plain_class(vm: Machine, cls: Class) -> bool:
    """Whether JAX surely takes the class's instances for leaves, and cannot trace them."""
    if registration_of(cls) or cls.trait("opaque") or (cls.external and cls.family not in ("linen", "enum")):
        return False
    if any(cls.find(name) for name in ("__jax_array__", "__array__", "tree_flatten", "_tree_flatten")):
        return False
    if cls.trait("pytree") and cls.find("__init_subclass__"):
        return False
    # Another module may register it when it is imported, or a function when it is called.
    registers = (
        rf"register_\w*(?:pytree|dataclass|static)\w*\(\s*(?:[\w.]*\b{cls.name}\b|[a-z_]\w*\s*[,)]|type\()"
    )
    return not vm.modules.mention(vm, cls.scope, "register_", registers)


def map_leaves(vm: Machine, value: Value, change: Change, node: ast.AST, depth: int = 0) -> Value:
    """Rebuild a pytree. A part whose structure is unknown counts as a leaf."""
    kind = type(value)
    if kind is Const:
        return value if is_absent(value) else change(value, depth)
    if kind not in (Seq, Dict, Instance, Partial, Union):
        return change(value, depth)
    if depth > MAX_DEPTH or not vm.spend():
        return UNKNOWN

    def child(member: Value) -> Value:
        return map_leaves(vm, member, change, node, depth + 1)

    if isinstance(value, Union):
        return vm.each(value, lambda option: map_leaves(vm, option, change, node, depth))
    if isinstance(value, Seq) and value.kind in SEQUENCES:
        content = value.content
        if isinstance(content, Many):
            return vm.many(value.kind, child(content.element), content.varies)
        return vm.sequence(value.kind, [child(member) for member in content])
    if isinstance(value, Dict):
        entries = value.entries
        known = {key: (pair[0], child(pair[1])) for key, pair in entries.known.items()}
        return vm.new_dict(Entries(known, entries.rest and child(entries.rest)))
    if isinstance(value, Partial) and value.is_pytree:
        return Partial(value.function, value.bound.map(lambda slot, bound: child(bound)), True)
    if isinstance(value, Instance):
        if registration := registration_of(value.cls):
            return _rebuilt(vm, value, registration, child, node)
        if not is_plain_class(vm, value.cls):
            return blurred(vm, value)
    return change(value, depth)


def blurred(vm: Machine, instance: Instance) -> Instance:
    """An instance of the same class, of whose attributes nothing is known."""
    copy = vm.instance(instance.cls, True)
    copy.cells.update(dict.fromkeys(instance.cells, UNKNOWN))
    return copy


def _rebuilt(
    vm: Machine,
    instance: Instance,
    registration: Registration,
    child: Callable[[Value], Value],
    node: ast.AST,
) -> Value:
    try:
        if registration.flatten is not None and registration.unflatten is not None:
            parts = content_of(vm, registration.flatten.call(vm, Args(node, [instance])), node, 2)
            if isinstance(parts, Many) or len(parts) != 2:
                return blurred(vm, instance)
            children = child(Seq(vm.heap.clock, "tuple", content_of(vm, parts[0], node)))
            rebuilt = registration.unflatten.call(vm, Args(node, [parts[1], children]))
            return rebuilt if type(rebuilt) is Instance else blurred(vm, instance)
        copy = instance.copy(vm)
        for name, value in instance.cells.items():
            is_static = is_static_field(instance.cls, registration, name, value)
            copy.cells[name] = UNKNOWN if is_static is None else value if is_static else child(value)
        if registration.reinitialises and (hook := copy.method("__post_init__")):
            hook.call(vm, Args(node, []))
        return copy
    except Raised:
        if vm.catching:
            raise
        return blurred(vm, instance)


def is_static_field(cls: Class, registration: Registration, name: str, value: Value) -> bool | None:
    if registration.only_arrays:
        if getattr(value, "is_numpy", False):
            return None
        if type(value) is Instance:
            return False if value.cls.family == "nnx" else None if registration_of(value.cls) else True
        return None if type(value) in (Seq, Dict) else not (value.is_array or isinstance(value, State))
    record = cls.record
    if record is None or name not in record.fields:
        return None
    return record.fields[name].spec.is_static if registration.static is None else name in registration.static


def leaves_of(vm: Machine, tree: Value, node: ast.AST) -> list[Value]:
    leaves: list[Value] = []

    def collect(leaf: Value, depth: int) -> Value:
        leaves.append(leaf)
        return leaf

    map_leaves(vm, tree, collect, node)
    return leaves


def register(vm: Machine, cls: Value, registration: Registration) -> Value:
    if type(cls) is Class:
        cls.set_trait(vm, "pytree", registration)
    return cls


@models("jax.tree_util.register_pytree_node")
def register_node(vm: Machine, args: Args) -> Value:
    register(
        vm, args.at(0, "nodetype"), Registration(args.at(1, "flatten_func"), args.at(2, "unflatten_func"))
    )
    return NONE


@models("jax.tree_util.register_pytree_node_class")
def register_class(vm: Machine, args: Args) -> Value:
    cls = args.at(0, "cls")
    flatten, unflatten = (
        get_attribute(vm, cls, name, args.node) for name in ("tree_flatten", "tree_unflatten")
    )
    return register(vm, cls, Registration(flatten, unflatten))


@models(*under("jax.tree_util", "register_pytree_with_keys register_pytree_with_keys_class"))
def register_with_keys(vm: Machine, args: Args) -> Value:
    return register(vm, args.at(0, "nodetype"), _UNSEEN)


@models("jax.tree_util.register_static")
def register_static(vm: Machine, args: Args) -> Value:
    cls = args.at(0, "cls")
    if type(cls) is Class and cls.record is not None:
        return register(vm, cls, Registration(static=frozenset(cls.record.fields)))
    return register(vm, cls, _UNSEEN)


@models("jax.tree_util.register_dataclass")
def register_dataclass(vm: Machine, args: Args) -> Value:
    cls, given = args.at(0, "nodetype"), args.get(2, "meta_fields")
    if args.get(3, "drop_fields") is not None:
        return register(vm, cls, _UNSEEN)
    if given is None or is_absent(given):
        return register(vm, cls, BY_CONSTRUCTOR if is_absent(args.get(1, "data_fields")) else _UNSEEN)
    names = constants(given)
    return register(
        vm, cls, _UNSEEN if names is None else Registration(static=frozenset(names), reinitialises=True)
    )


@models("jax.tree.static")
def static_field(vm: Machine, args: Args) -> Value:
    spec = records.field(vm, args)
    spec.is_static = True
    return spec


@models("jax.tree_util.Partial")
def pytree_partial(vm: Machine, args: Args) -> Value:
    return Partial(args.positional[0], args.drop(1), True) if args.positional else UNKNOWN


def replacer(instance: Instance) -> Value:
    return Native(lambda vm, args: records.replaced(vm, instance, args))
