"""Methods of the built-in types."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from jaxstatic_lint.engine.interpret.library import words
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.interpret.operators import concatenated, updated
from jaxstatic_lint.engine.interpret.subscripts import content_of, lookup, with_entry
from jaxstatic_lint.engine.values.arguments import Args
from jaxstatic_lint.engine.values.base import NONE, SOME_INT, SOME_STR, UNKNOWN, Const, Static, Value, kind_of
from jaxstatic_lint.engine.values.containers import (
    CONTENT,
    NO_KEY,
    Dict,
    Entries,
    Many,
    Seq,
    key_of,
    named_entries,
)
from jaxstatic_lint.engine.values.objects import Native

_PURE_STRING_METHODS = words(
    "lower upper strip lstrip rstrip startswith endswith split removeprefix removesuffix casefold"
)
_FIRST_HAS_SPEC = re.compile(r"[^{]*\{0?:[^}]")


def method_of(owner: Seq | Dict | Const | Static, name: str) -> Value:
    if isinstance(owner, Seq):
        is_method = hasattr(list, name) or hasattr(set, name)
        return Native(partial(_of_sequence, owner, name)) if is_method else UNKNOWN
    if isinstance(owner, Dict):
        return Native(partial(_of_dict, owner, name)) if hasattr(dict, name) else UNKNOWN
    if name == "value":
        # Only a member of an enum has it.
        return owner
    if kind_of(owner) == "str":
        return Native(partial(_of_string, owner, name))
    if name == "bit_length" and kind_of(owner) == "int":
        return Native(
            lambda vm, args: owner if isinstance(owner, Static) else Const(owner.value.bit_length())
        )
    return UNKNOWN


def _of_string(owner: Value, name: str, vm: Machine, args: Args) -> Value:
    if name == "format" and type(owner) is Const and args.positional and _FIRST_HAS_SPEC.match(owner.value):
        args.positional[0].convert(vm, "format", args.node_of(0))
    given = [key_of(value) for value in args.positional]
    if type(owner) is Const and name in _PURE_STRING_METHODS and NO_KEY not in given and not args.is_open:
        method: Callable[..., Any] = getattr(owner.value, name)
        try:
            result = method(*given)
        except (TypeError, ValueError):
            return UNKNOWN
        return vm.sequence("list", map(Const, result)) if isinstance(result, list) else Const(result)
    return SOME_STR if name in ("format", "join", "lower", "upper", "strip", "replace") else UNKNOWN


def _of_sequence(owner: Seq, name: str, vm: Machine, args: Args) -> Value:
    content = owner.content
    first = args.at(0)
    result: Value = NONE
    if name in ("append", "add"):
        if name == "add":
            first.convert(vm, "hash", args.node_of(0))
        content = concatenated(vm, content, (first.stored(vm, owner.born, args.node),))
    elif name in ("extend", "update"):
        content = concatenated(
            vm, content, content_of(vm, first.stored(vm, owner.born, args.node), args.node)
        )
    elif (
        name == "insert"
        and not isinstance(content, Many)
        and type(first) is Const
        and type(first.value) is int
    ):
        content = (*content[: first.value], args.at(1), *content[first.value :])
    elif name == "pop" and owner.kind == "list":
        index = key_of(args.get(0) or Const(-1))
        if isinstance(content, Many) or type(index) is not int or not -len(content) <= index < len(content):
            content, result = Many(UNKNOWN), vm.any_of(owner.members()).another()
        else:
            rest = list(content)
            result = rest.pop(index)
            content = tuple(rest)
    elif name == "copy":
        return Seq(vm.heap.clock, owner.kind, content)
    elif name in ("index", "count"):
        return SOME_INT
    elif name == "clear":
        content = ()
    elif owner.kind in ("list", "set"):
        element = vm.any_of([*owner.members(), *args.positional[1:]])
        content, result = Many(element if name in ("insert", "sort", "reverse") else UNKNOWN), UNKNOWN
    else:
        return UNKNOWN
    vm.heap.write(owner, CONTENT, content)
    return result


def entries_from(vm: Machine, args: Args) -> Entries:
    """What `dict(...)` makes of its arguments."""
    entries = Entries({})
    source = args.get(0)
    if type(source) is Dict:
        entries = source.entries
    elif source is not None:
        pairs = content_of(vm, source, args.node) if type(source) is Seq else Many(UNKNOWN)
        for pair in (pairs.element,) if isinstance(pairs, Many) else pairs:
            items = pair.items if type(pair) is Seq else None
            key, value = items if items and len(items) == 2 else (UNKNOWN, UNKNOWN)
            entries = with_entry(vm, entries, UNKNOWN if isinstance(pairs, Many) else key, value, args.node)
    return updated(entries, named_entries(args.keywords.items(), args.double_star))


def _of_dict(owner: Dict, name: str, vm: Machine, args: Args) -> Value:
    entries = owner.entries
    key = args.at(0)
    if name in ("items", "keys", "values"):

        def view(pair: tuple[Value, Value]) -> Value:
            return vm.new_tuple(*pair) if name == "items" else pair[name == "values"]

        if entries.rest is None:
            return vm.sequence("view", map(view, entries.known.values()))
        return vm.many("view", view((UNKNOWN, vm.any_of(entries.values()))))
    if name == "copy":
        return owner.like(vm, entries)
    if name in ("get", "__getitem__"):
        return lookup(vm, owner, key, args.node_of(0), args.get(1) or (NONE if name == "get" else None))
    result: Value = NONE
    if name == "update":
        entries = updated(
            entries, entries_from(vm, args.map(lambda _, new: new.stored(vm, owner.born, args.node)))
        )
    elif name == "pop":
        result = lookup(vm, owner, key, args.node_of(0), args.get(1))
        entries = without_key(vm, entries, key)
    elif name == "setdefault":
        result = lookup(vm, owner, key, args.node_of(0), args.get(1) or NONE)
        entries = with_entry(vm, entries, key, result, args.node_of(0))
    else:
        entries, result = Entries({}, UNKNOWN), UNKNOWN
    vm.heap.write(owner, CONTENT, entries)
    return result


def without_key(vm: Machine, entries: Entries, key: Value) -> Entries:
    filed_as = key_of(key)
    if filed_as is NO_KEY:
        return Entries({}, vm.any_of(entries.values()))
    return Entries({other: pair for other, pair in entries.known.items() if other != filed_as}, entries.rest)
