"""Abseil: flags hold their defaults, and `app.run` calls the program."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    NONE,
    SOME_STR,
    UNKNOWN,
    Args,
    Const,
    Native,
    Value,
    kind_of,
    models,
    path_of,
)
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.registry import OBJECTS


def _cell(name: object) -> str:
    """A flag is kept in the module that defines it, under a name that no variable can have."""
    return f".flag {name}"


class _Flags(Value):
    __slots__ = ()

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        if name == "set_default":
            return Native(self._set_default)
        for scope in (vm.root, vm.frame.scope.module):
            if value := scope.cells.get(_cell(name)):
                found: Value = value
                return found
        return UNKNOWN

    def set_attribute(self, vm: Machine, name: str, value: Value, node: ast.AST) -> None:
        vm.heap.write(vm.root, _cell(name), value)

    def _set_default(self, vm: Machine, args: Args) -> Value:
        vm.heap.write(vm.root, _cell(path_of(args.get(0, "name"))), UNKNOWN)
        return NONE


class _Holder(Value):
    __slots__ = ("default", "name")

    def __init__(self, name: str, default: Value) -> None:
        self.name = name
        self.default = default

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        value: Value = vm.root.cells.get(_cell(self.name), self.default)
        return value if name == "value" else UNKNOWN


OBJECTS["absl.flags.FLAGS"] = _Flags()


def define_flag(vm: Machine, args: Args, default: Value) -> Value:
    name = path_of(args.get(0, "name"))
    if name is None or "flag_values" in args.keywords:
        return UNKNOWN
    vm.heap.write(vm.frame.scope.module, _cell(name), default)
    return _Holder(name, default)


def _define(kind: str, vm: Machine, args: Args) -> Value:
    default = args.at(1, "default")
    if (
        type(default) is Const
        and (kind, kind_of(default)) == ("float", "int")
        and abs(default.value) < 1 << 64
    ):
        default = Const(float(default.value))
    # None marks a flag that has to be given, and a default of another type is parsed.
    return define_flag(vm, args, default if kind_of(default) == kind else UNKNOWN)


for _kind, _names in (
    ("int", "integer"),
    ("float", "float"),
    ("bool", "bool boolean"),
    ("str", "string enum"),
):
    HANDLERS.update({f"absl.flags.DEFINE_{name}": partial(_define, _kind) for name in _names.split()})


@models("absl.app.run")
def run(vm: Machine, args: Args) -> Value:
    if "flags_parser" in args.keywords:
        return vm.escape(args, "absl.app.run")
    return args.at(0, "main").call(vm, Args(args.node, [vm.sequence("list", [SOME_STR])]))
