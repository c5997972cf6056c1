"""`flax.struct`: frozen dataclasses that are pytrees."""

from __future__ import annotations

from jaxstatic_lint.engine import Args, Value, models
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.frameworks import STRUCT, family, struct_decorator
from jaxstatic_lint.tracing.trees.pytrees import BY_CONSTRUCTOR, marked_field

family(STRUCT, "flax.struct.PyTreeNode")


@models("flax.struct.dataclass")
def struct_dataclass(vm: Machine, args: Args) -> Value:
    return struct_decorator(vm, args, BY_CONSTRUCTOR, True)


@models("flax.struct.field")
def struct_field(vm: Machine, args: Args) -> Value:
    return marked_field(vm, args, "pytree_node", args.get(0, "pytree_node"))
