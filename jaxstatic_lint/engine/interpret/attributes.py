"""Reading and writing `value.name`."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine.interpret import methods
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.interpret.records import record_attribute
from jaxstatic_lint.engine.values.arguments import Args
from jaxstatic_lint.engine.values.base import NONE, UNKNOWN, Const, Static, Union, Value
from jaxstatic_lint.engine.values.containers import Dict, Seq
from jaxstatic_lint.engine.values.objects import (
    BoundMethod,
    Class,
    Descriptor,
    EnumMember,
    FieldSpec,
    Instance,
    Native,
    Super,
)


def get_attribute(vm: Machine, owner: Value, name: str, node: ast.AST) -> Value:
    if type(owner) is Instance:
        return _of_instance(vm, owner, name, node)
    if type(owner) is Seq or type(owner) is Dict or type(owner) is Const or type(owner) is Static:
        return methods.method_of(owner, name)
    if type(owner) is Class:
        found = owner.find(name)
        if found is None:
            return Const(owner.name) if name == "__name__" else vm.library.inherited(vm, owner, name, node)
        return _through_class(vm, found, owner, owner, node)
    if type(owner) is Union:
        # A path on which the value is None fails by itself, and tells nothing.
        options = tuple(
            option for option in owner.options if type(option) is not Const or option.value is not None
        )
        if len(options) == 1 and not options[0].is_array:
            return get_attribute(vm, options[0], name, node)
        return vm.each(Union(options, owner.doubtful, owner.born), lambda o: get_attribute(vm, o, name, node))
    if type(owner) is Super:
        return _of_super(vm, owner, name, node)
    if type(owner) is EnumMember:
        if name in ("value", "name"):
            return owner.value if name == "value" else Const(owner.name)
        return _through_class(vm, owner.cls.find(name) or UNKNOWN, owner, owner.cls, node)
    return owner.attribute(vm, name, node)


def _of_instance(vm: Machine, instance: Instance, name: str, node: ast.AST) -> Value:
    cls = instance.cls
    value: Value | None = instance.cells.get(name)
    if value is not None:
        if vm.context.watches_reads:
            vm.library.state_read(vm, instance, name, node)
        return value
    found = cls.find(name)
    if found is None:
        if name == "__class__":
            return cls
        if name == "__dict__":
            return _exposed(vm, instance)
        return record_attribute(instance, name) or vm.library.inherited(vm, instance, name, node)
    value = _through_class(vm, found, instance, cls, node)
    if type(found) is Descriptor and found.kind == "cached_property":
        vm.heap.write(instance, name, value.stored(vm, instance.born, node))
    return value


def _exposed(vm: Machine, instance: Instance) -> Value:
    """Whoever holds `__dict__` may change any attribute."""
    for name in list(instance.cells):
        vm.heap.write(instance, name, UNKNOWN)
    return UNKNOWN


def _through_class(vm: Machine, found: Value, receiver: Value, cls: Class, node: ast.AST) -> Value:
    on_class = type(receiver) is Class
    if type(found) is Descriptor:
        if found.kind == "staticmethod":
            return found.function
        if found.kind == "classmethod":
            return BoundMethod(found.function, cls)
        return found if on_class else found.function.call(vm, Args(node, [receiver]))
    if type(found) is FieldSpec or (type(found) is Instance and found.cls.find("__get__")):
        return UNKNOWN
    return found if on_class else found.bind(receiver)


def _of_super(vm: Machine, proxy: Super, name: str, node: ast.AST) -> Value:
    receiver = proxy.receiver
    cls = receiver.cls if type(receiver) is Instance else receiver
    if type(cls) is not Class or proxy.after not in cls.mro:
        return UNKNOWN
    found = cls.find(name, proxy.after)
    if found is not None:
        if name == "__init_subclass__":
            return BoundMethod(found, cls)
        return _through_class(vm, found, receiver, cls, node)
    if name in ("__init__", "__init_subclass__", "__post_init__"):
        return Native(lambda vm, args: NONE)
    if type(receiver) is Instance and name == "__setattr__":
        return BoundMethod(vm.library.lookup("builtins.object.__setattr__"), receiver)
    return UNKNOWN


def set_attribute(vm: Machine, owner: Value, name: str, value: Value, node: ast.AST) -> None:
    if type(owner) is Instance:
        found = owner.cls.find(name)
        if type(found) is Descriptor and found.kind == "property":
            if found.setter is not None:
                found.setter.call(vm, Args(node, [owner, value]))
        elif owner.cls.find("__setattr__") or (type(found) is Instance and found.cls.find("__set__")):
            vm.heap.write(owner, name, UNKNOWN)
        else:
            store_attribute(vm, owner, name, value, node)
    elif type(owner) is Class:
        vm.heap.write(owner, name, value.stored(vm, owner.born, node))
    elif type(owner) is Union:
        vm.visit_each(owner, lambda option: set_attribute(vm, option, name, value, node))
    else:
        owner.set_attribute(vm, name, value, node)


def store_attribute(vm: Machine, owner: Instance, name: str, value: Value, node: ast.AST) -> None:
    value = vm.library.state_written(vm, owner, name, value, node)
    vm.heap.write(owner, name, value.stored(vm, owner.born, node))
