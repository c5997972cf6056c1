"""Reading and writing `container[key]`, and iterating."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.values.arguments import Args
from jaxstatic_lint.engine.values.base import SOME_STR, UNKNOWN, Const, Slice, Union, Unknown, Value
from jaxstatic_lint.engine.values.containers import (
    CONTENT,
    MAX_ITEMS,
    NO_KEY,
    Dict,
    Entries,
    Many,
    Seq,
    key_of,
)
from jaxstatic_lint.engine.values.objects import Class, Instance
from jaxstatic_lint.engine.values.paths import Raised


def key_node(node: ast.AST) -> ast.AST:
    return node.slice if isinstance(node, ast.Subscript) else node


def _constant_slice(key: Slice) -> slice | None:
    bounds = [b.value for b in key.bounds if type(b) is Const and (b.value is None or type(b.value) is int)]
    return slice(*bounds) if len(bounds) == 3 and bounds[2] != 0 else None


def _require_index(vm: Machine, key: Value, node: ast.AST) -> None:
    if type(key) is Slice:
        written, seen = key_node(node), len(vm.events)
        for bound, field in zip(key.bounds, ("lower", "upper", "step"), strict=True):
            if len(vm.events) == seen:
                bound.convert(
                    vm, "slice", (type(written) is ast.Slice and getattr(written, field)) or written
                )
    else:
        key.convert(vm, "index", key_node(node))


def get_item(vm: Machine, container: Value, key: Value, node: ast.AST) -> Value:
    if type(container) is Seq:
        return _of_sequence(vm, container, key, node)
    if type(container) is Dict:
        if vm.context.watches_reads and type(key) is Const and isinstance(key.value, str):
            vm.library.state_read(vm, container, key.value, node)
        return lookup(vm, container, key, key_node(node), None)
    if type(container) is Union:
        return vm.each(container, lambda option: get_item(vm, option, key, node))
    if type(container) is Const and isinstance(container.value, str):
        _require_index(vm, key, node)
        if type(key) is Slice and (bounds := _constant_slice(key)):
            return Const(container.value[bounds])
        return SOME_STR
    if type(container) is Instance:
        if method := container.method("__getitem__"):
            return method.call(vm, Args(node, [key])) if vm.spend() else UNKNOWN
        if container.cls.family == "namedtuple":
            return _of_sequence(vm, vm.new_tuple(*container.fields()), key, node)
    if type(container) is Class:
        return UNKNOWN if container.family == "enum" else container
    if type(container) is Unknown and type(key) is not Const:
        for part in key.members() if type(key) is Seq else (key,):
            if type(part) is Slice:
                _require_index(vm, part, node)
            elif part.is_array:
                part.convert(vm, "mask", key_node(node))
    return container.item(vm, key, node)


def _of_sequence(vm: Machine, sequence: Seq, key: Value, node: ast.AST) -> Value:
    content = sequence.content
    if type(key) is Const and isinstance(key.value, int) and not isinstance(content, Many):
        if sequence.describes is not None:
            sequence.describes.shape_unpacked(vm, node, max(key.value + 1, -key.value), True)
        return content[key.value] if -len(content) <= key.value < len(content) else UNKNOWN
    _require_index(vm, key, node)
    if type(key) is not Slice:
        if type(key) is Union and not any(option.is_array for option in key.options):
            return vm.each(key, lambda option: _of_sequence(vm, sequence, option, node))
        return vm.any_of(sequence.members()).another()
    if not isinstance(content, Many) and (bounds := _constant_slice(key)):
        return vm.sequence(sequence.kind, content[bounds])
    return vm.many(sequence.kind, vm.any_of(sequence.members()), isinstance(content, Many) and content.varies)


def lookup(vm: Machine, mapping: Dict, key: Value, node: ast.AST, default: Value | None) -> Value:
    if type(key) is Union:
        return vm.each(key, partial(lookup, vm, mapping, node=node, default=default))
    entries = mapping.entries
    filed_as = key_of(key)
    if filed_as is NO_KEY:
        key.convert(vm, "hash", node)
        # The entry may be a function that ends a recursion.
        vm.frame.may_exit = True
        return vm.any_of([*entries.values(), *([default] if default else [])]).another()
    if filed_as in entries.known:
        return entries.known[filed_as][1]
    if entries.rest is not None:
        vm.frame.may_exit = True
        return vm.any_of([entries.rest, default or entries.rest]).another()
    if default is None and any("KeyError" in handled for handled in vm.catching):
        raise Raised(("KeyError",))
    return default or UNKNOWN


def with_entry(vm: Machine, entries: Entries, key: Value, value: Value, node: ast.AST) -> Entries:
    filed_as = key_of(key)
    if filed_as is not NO_KEY and (len(entries.known) < 4 * MAX_ITEMS or filed_as in entries.known):
        return Entries({**entries.known, filed_as: (key, value)}, entries.rest)
    key.convert(vm, "hash", node)
    known = {} if filed_as is NO_KEY else entries.known
    return Entries(known, vm.any_of([*([] if known else entries.values()), value, entries.rest or value]))


def set_item(vm: Machine, container: Value, key: Value, value: Value, node: ast.AST) -> None:
    if type(container) is Dict:
        value = value.stored(vm, container.born, node)
        if type(key) is Const and isinstance(key.value, str):
            vm.library.state_written(vm, container, key.value, value, node)
        vm.heap.write(container, CONTENT, with_entry(vm, container.entries, key, value, key_node(node)))
    elif type(container) is Seq:
        value = value.stored(vm, container.born, node)
        _require_index(vm, key, node)
        vm.heap.write(container, CONTENT, _with_item(vm, container.content, key, value))
    elif type(container) is Union:
        vm.visit_each(container, lambda option: set_item(vm, option, key, value, node))
    elif type(container) is Instance and (method := container.method("__setitem__")):
        method.call(vm, Args(node, [key, value]))
    else:
        container.set_item(vm, key, value, node)


def _with_item(
    vm: Machine, content: tuple[Value, ...] | Many, key: Value, value: Value
) -> tuple[Value, ...] | Many:
    if type(key) is Slice:
        return Many(UNKNOWN)
    if isinstance(content, Many):
        return Many(vm.any_of([content.element, value]), content.varies)
    if type(key) is Const and isinstance(key.value, int) and -len(content) <= key.value < len(content):
        items = list(content)
        items[key.value] = value
        return tuple(items)
    return tuple(vm.any_of([item, value]) for item in content)


def content_of(
    vm: Machine, iterable: Value, node: ast.AST, count: int | None = None
) -> tuple[Value, ...] | Many:
    """What iterating gives."""
    if type(iterable) is Seq:
        return iterable.content
    if type(iterable) is Union:
        joined = vm.each(
            iterable, lambda option: Seq(vm.heap.clock, "tuple", content_of(vm, option, node, count))
        )
        return joined.content if type(joined) is Seq else Many(UNKNOWN)
    elements = iterable.elements(vm, node, count)
    return elements if isinstance(elements, tuple) else Many(elements, iterable.is_array)


def members_of(vm: Machine, iterable: Value, node: ast.AST) -> tuple[Value, ...]:
    content = content_of(vm, iterable, node)
    return (content.element,) if isinstance(content, Many) else content
