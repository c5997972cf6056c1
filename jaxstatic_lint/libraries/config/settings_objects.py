"""Mappings whose keys are attributes too: `ConfigDict` and `DictConfig`. None of them can be traced."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from jaxstatic_lint.engine import (
    NONE,
    UNKNOWN,
    Args,
    BoundMethod,
    Class,
    Const,
    Dict,
    Instance,
    Native,
    Seq,
    Value,
    entries_from,
    get_attribute,
    named_entries,
)
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.frameworks import Family, family

MAX_DEPTH = 8


class Kind(NamedTuple):
    """`lists` is the kind of sequence that a list becomes in it."""

    name: str
    is_hashable: bool
    lists: str


class _Method(Native):
    __slots__ = ()

    def bind(self, receiver: Value) -> Value:
        return BoundMethod(self, receiver)


def settings_from(vm: Machine, kind: Kind, value: Value, depth: int = 0) -> Value:
    """Dicts, at any depth, become objects of that kind."""
    if depth > MAX_DEPTH:
        return UNKNOWN
    if type(value) is Seq and value.kind == "list" and value.items is not None:
        # A `ConfigDict` leaves its lists, and the dicts in them, alone.
        members = (settings_from(vm, kind, member, depth + 1) for member in value.items)
        return value if kind.lists == "list" else vm.sequence(kind.lists, members)
    if type(value) is Instance and is_settings(value):
        if value.cls.trait("kind") == kind and depth:
            return value
        value = as_dict(vm, value, is_deep=False)
    if type(value) is not Dict:
        return UNKNOWN if type(value) is Seq and value.kind == "list" != kind.lists else value
    entries = value.entries
    cls = Class(vm.heap.clock, kind.name, None, vm.frame.scope)
    cls.cells.update({name: _Method(method) for name, method in _METHODS.items()})
    cls.cells.update({".family": "settings", ".kind": kind})
    if not kind.is_hashable:
        cls.cells["__hash__"] = NONE
    made = vm.instance(cls)
    named = {
        key: member
        for key, (_, member) in entries.known.items()
        if isinstance(key, str) and key[:1] not in "."
    }
    made.cells.update({key: settings_from(vm, kind, member, depth + 1) for key, member in named.items()})
    if entries.rest is not None or len(named) < len(entries.known):
        _open_up(vm, made)
    return made


def is_settings(value: Value) -> bool:
    return type(value) is Instance and value.cls.family == "settings"


def _open_up(vm: Machine, settings: Instance) -> None:
    """It may have keys that are not known."""
    vm.heap.write(settings.cls, "__getattr__", UNKNOWN)


def is_open(settings: Instance) -> bool:
    return "__getattr__" in settings.cls.cells


def as_dict(vm: Machine, value: Value, *, is_deep: bool, depth: int = 0) -> Value:
    def member(held: Value) -> Value:
        return as_dict(vm, held, is_deep=True, depth=depth + 1) if is_deep else held

    if depth > MAX_DEPTH:
        return UNKNOWN
    if type(value) is Seq and value.kind == "sequence" and value.items is not None:
        return vm.sequence("list", map(member, value.items))
    if type(value) is not Instance or not is_settings(value):
        return value
    pairs = [(key, member(held)) for key, held in value.cells.items()]
    return vm.new_dict(named_entries(pairs, UNKNOWN if is_open(value) else None))


def forget_settings(vm: Machine, value: Value, depth: int = 0) -> None:
    """Code that cannot be followed may overwrite any of them."""
    if type(value) is Instance and is_settings(value) and depth <= MAX_DEPTH:
        _open_up(vm, value)
        for key, held in list(value.cells.items()):
            forget_settings(vm, held, depth + 1)
            vm.heap.write(value, key, held if is_settings(held) else UNKNOWN)


def _as_for_dict(name: str, vm: Machine, args: Args) -> Value:
    plain = as_dict(vm, args.at(0), is_deep=False)
    key = args.at(1)
    if type(key) is Const and isinstance(key.value, str) and "." in key.value:
        return UNKNOWN
    return get_attribute(vm, plain, name, args.node).call(vm, args.drop(1))


def _set_item(vm: Machine, args: Args) -> Value:
    settings, key = args.at(0), args.at(1)
    if type(key) is Const and isinstance(key.value, str) and key.value.isidentifier():
        return vm.library.lookup("builtins.setattr").call(vm, args)
    forget_settings(vm, settings)
    return NONE


def _update(vm: Machine, args: Args) -> Value:
    settings = args.at(0)
    changes = entries_from(vm, args.drop(1).map(lambda _, value: as_dict(vm, value, is_deep=False)))
    if changes.rest is not None:
        forget_settings(vm, settings)
    for key, value in changes.known.values():
        old = (
            settings.cells.get(getattr(key, "value", None), UNKNOWN)
            if type(settings) is Instance
            else UNKNOWN
        )
        if is_settings(old) and (type(value) is Dict or is_settings(value)) and vm.spend():
            _update(vm, Args(args.node, [old, value]))
        else:
            _set_item(vm, Args(args.node, [settings, key, value]))
    return NONE


def _inherit(vm: Machine, settings: Instance, name: str, node: ast.AST) -> Value:
    """Any other method that changes it does so in a way that is not modelled."""
    if name.startswith(("update_", "merge_with", "pop", "setdefault", "clear")):
        forget_settings(vm, settings)
    return UNKNOWN


def _on_assign(vm: Machine, settings: Instance, name: str, value: Value, node: ast.AST) -> Value:
    convert = settings.cls.trait("converter")
    kept: Value | None = convert and convert(vm, settings, name, value, node)
    return kept or settings_from(vm, settings.cls.trait("kind"), value, 1)


_METHODS: dict[str, Callable[[Machine, Args], Value]] = {
    **{name: partial(_as_for_dict, name) for name in ("get", "__getitem__", "items", "keys", "values")},
    **dict.fromkeys(("lock", "unlock"), lambda vm, args: args.at(0)),
    "__setitem__": _set_item,
    "update": _update,
    "to_dict": lambda vm, args: as_dict(vm, args.at(0), is_deep=True),
}

family(Family("settings", lambda vm, cls: None, _inherit, on_assign=_on_assign, on_escape=forget_settings))
