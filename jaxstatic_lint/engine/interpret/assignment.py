"""Assignment, in all its forms."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine.interpret import names, operators
from jaxstatic_lint.engine.interpret.attributes import get_attribute, set_attribute
from jaxstatic_lint.engine.interpret.evaluation import RUNNERS, evaluate
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.interpret.subscripts import content_of, get_item, set_item
from jaxstatic_lint.engine.values.base import UNKNOWN, Value
from jaxstatic_lint.engine.values.containers import CONTENT, Many, Seq


def assign(vm: Machine, target: ast.expr, value: Value) -> None:
    if type(target) is ast.Name:
        names.store(vm, target.id, value, target)
    elif type(target) is ast.Attribute:
        set_attribute(vm, evaluate(vm, target.value), target.attr, value, target)
        if vm.observer is not None:
            vm.observer(vm, target, target.attr, value)
    elif type(target) is ast.Subscript:
        set_item(vm, evaluate(vm, target.value), evaluate(vm, target.slice), value, target)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(vm, target, value)


def _unpack(vm: Machine, target: ast.Tuple | ast.List, value: Value) -> None:
    parts = target.elts
    star = next((index for index, part in enumerate(parts) if type(part) is ast.Starred), None)
    content = content_of(vm, value, target, len(parts) if star is None else None)
    values: list[Value]
    value.unpacked(vm, target, len(parts) - (star is not None), star is not None)
    if not isinstance(content, Many) and star is None and len(content) == len(parts):
        values = list(content)
    elif not isinstance(content, Many) and star is not None and len(content) >= len(parts) - 1:
        end = len(content) - (len(parts) - star - 1)
        values = [*content[:star], vm.sequence("list", content[star:end]), *content[end:]]
    else:
        many = content if isinstance(content, Many) else Many(UNKNOWN)
        values = [
            Seq(vm.heap.clock, "list", many) if i == star else many.element.another()
            for i in range(len(parts))
        ]
    for part, item in zip(parts, values, strict=True):
        assign(vm, part.value if type(part) is ast.Starred else part, item)


def _assign(vm: Machine, node: ast.Assign) -> None:
    value = evaluate(vm, node.value)
    for target in node.targets:
        assign(vm, target, value)


def _annotated_assign(vm: Machine, node: ast.AnnAssign) -> None:
    if node.value is not None:
        value = evaluate(vm, node.value)
        if vm.frame.contract is not None:
            vm.frame.contract.assigned(value, node)
        assign(vm, node.target, value)


def _augmented_assign(vm: Machine, node: ast.AugAssign) -> None:
    target = node.target

    def combined(old: Value) -> Value:
        operand = evaluate(vm, node.value)
        if type(old) is Seq and old.kind == "list" and type(node.op) is ast.Add:
            vm.heap.write(
                old, CONTENT, operators.concatenated(vm, old.content, content_of(vm, operand, node))
            )
            return old
        return operators.binary(vm, node.op, old, operand, node)

    if type(target) is ast.Attribute:
        owner = evaluate(vm, target.value)
        set_attribute(vm, owner, target.attr, combined(get_attribute(vm, owner, target.attr, target)), target)
    elif type(target) is ast.Subscript:
        owner, key = evaluate(vm, target.value), evaluate(vm, target.slice)
        set_item(vm, owner, key, combined(get_item(vm, owner, key, target)), target)
    else:
        assign(vm, target, combined(evaluate(vm, target)))


RUNNERS.update({ast.Assign: _assign, ast.AnnAssign: _annotated_assign, ast.AugAssign: _augmented_assign})
