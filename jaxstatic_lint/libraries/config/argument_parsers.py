"""`argparse`: a program's options hold their defaults, as they do when it is run without any."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import (
    CONST_FALSE,
    CONST_TRUE,
    UNKNOWN,
    Args,
    Cells,
    Const,
    Native,
    Value,
    constants,
    kind_of,
    models,
    namespace,
)
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.values.handles import is_absent

_FLAG_DEFAULTS: dict[object, Value] = {"store_true": CONST_FALSE, "store_false": CONST_TRUE}


def _destination(args: Args) -> str | None:
    given = [args.keywords["dest"]] if "dest" in args.keywords else args.positional
    names = [name.value for name in given if type(name) is Const and isinstance(name.value, str)]
    if not names or len(names) < len(given) or args.is_open:
        return None
    return next((name for name in names if name.startswith("--")), names[0]).lstrip("-").replace("-", "_")


def _default(vm: Machine, args: Args) -> Value:
    default = args.keywords.get("default")
    if default is None:
        if "nargs" in args.keywords and "required" in args.keywords:
            is_list = constants(args.keywords["nargs"]) not in (None, ["?"], [None])
            return vm.many("list", UNKNOWN) if is_list else UNKNOWN
        return _FLAG_DEFAULTS.get(getattr(args.keywords.get("action"), "value", None), UNKNOWN)
    # None often marks an option that has to be given, and `type` converts a string.
    is_text = (
        getattr(args.keywords.get("type"), "name", "builtins.str" * ("type" not in args.keywords))
        == "builtins.str"
    )
    is_replaced = kind_of(default) == "NoneType" or (kind_of(default) == "str" and not is_text)
    return UNKNOWN if is_replaced else default


class _Parser(Cells):
    """Its cells are the options' values."""

    __slots__ = ()

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        methods = {"add_argument": self._add, "set_defaults": self._set_defaults, "parse_args": self._parse}
        if name in ("add_argument_group", "add_mutually_exclusive_group"):
            return Native(lambda vm, args: self)
        if name == "parse_known_args":
            return Native(lambda vm, args: vm.new_tuple(self._parse(vm, args), UNKNOWN))
        return Native(methods[name]) if name in methods else UNKNOWN

    def _add(self, vm: Machine, args: Args) -> Value:
        if name := _destination(args):
            vm.heap.write(self, name, UNKNOWN if name in self.cells else _default(vm, args))
        return UNKNOWN

    def _set_defaults(self, vm: Machine, args: Args) -> Value:
        for name in list(self.cells) if args.is_open else args.keywords:
            vm.heap.write(self, name, UNKNOWN)
        return UNKNOWN

    def _parse(self, vm: Machine, args: Args) -> Value:
        if args.is_open or any(not is_absent(given) and constants(given) != [] for given in args.values()):
            return UNKNOWN
        return namespace(vm, Args(args.node, [], dict(self.cells)))


@models("argparse.ArgumentParser")
def parser(vm: Machine, args: Args) -> Value:
    return _Parser(vm.heap.clock)
