"""Making a class a pytree."""

from __future__ import annotations

from jaxstatic_lint.engine import (
    CONST_TRUE,
    NONE,
    UNKNOWN,
    Args,
    Class,
    Value,
    constants,
    get_attribute,
    models,
    under,
)
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.trees.pytrees import (
    BY_CONSTRUCTOR,
    PytreePartial,
    Registration,
    marked_field,
    register,
)
from jaxstatic_lint.tracing.values.handles import is_absent

_UNSEEN = Registration(UNKNOWN, UNKNOWN)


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
    names, data = constants(given), constants(args.at(1, "data_fields"))
    if names is None:
        return register(vm, cls, _UNSEEN)
    return register(
        vm, cls, Registration(static=frozenset(names), reinitialises=True, data=tuple(data or ()))
    )


@models("jax.tree.static")
def static_field(vm: Machine, args: Args) -> Value:
    return marked_field(vm, args, "static", CONST_TRUE)


@models("jax.tree_util.Partial")
def pytree_partial(vm: Machine, args: Args) -> Value:
    return PytreePartial(args.positional[0], args.drop(1)) if args.positional else UNKNOWN
