"""What a caller that is out of sight may be assumed to pass."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from functools import lru_cache

from jaxstatic_lint.engine import (
    NONE,
    UNKNOWN,
    Args,
    AssumedCall,
    Class,
    Function,
    Parameter,
    Signature,
    Union,
    Value,
)
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.handles import is_absent

CONSTRUCTORS = ("__init__", "__post_init__", "setup")


def call_at(node: ast.AST) -> AssumedCall:
    call = ast.copy_location(AssumedCall(), node)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        call.end_lineno, call.end_col_offset = node.lineno, node.col_offset + 3
    return call


def declared_value(vm: Machine, parameter: Parameter, signature: Signature) -> Value:
    function = signature.function
    if function is None or parameter.node is None:
        return UNKNOWN
    is_optional = parameter.default is not None and is_absent(parameter.default)
    return vm.library.declared(vm, None if is_optional else parameter.node.annotation, function.scope)


def assumed_arguments(
    vm: Machine,
    signature: Signature,
    node: ast.AST,
    receiver: Value | None,
    default: Callable[[Parameter], Value | None],
    given: Mapping[str, Value] | None = None,
) -> Args:
    args = Args(call_at(node), [])
    is_in_order = True
    for index, parameter in enumerate(signature.parameters):
        if index == 0 and receiver is not None:
            value: Value | None = receiver
        elif given and parameter.name in given:
            value = given[parameter.name]
        else:
            value = (
                declared_value(vm, parameter, signature) if parameter.default is None else default(parameter)
            )
        is_in_order = is_in_order and value is not None and parameter.by_position
        if value is not None and is_in_order:
            args.positional.append(value)
        elif value is not None and parameter.by_keyword:
            args.keywords[parameter.name] = value
    if signature.varargs and len(args.positional) == len(signature.positional):
        args.star = UNKNOWN
    return args


def optional_value(vm: Machine, signature: Signature, parameter: Parameter) -> Value | None:
    """A default of None says little where the file's own calls pass something else, or are the only ones."""
    if parameter.node is None or not is_absent(parameter.default):
        return None
    function = signature.function
    if function is None or not (function.is_private or _is_passed(function, parameter.name)):
        return None
    return Union((NONE, UNKNOWN), True, vm.heap.clock)


def _is_passed(function: Function, name: str) -> bool:
    return any(
        keyword.arg == name and getattr(keyword.value, "value", True) is not None
        for call in outline.calls_of(function.scope.source, function.name)
        for keyword in call.keywords
    )


def reassigned_attributes(cls: Class) -> set[str]:
    return {name for base in cls.mro if base.node for name in _assigned_by_methods(base.node)}


@lru_cache(maxsize=256)
def _assigned_by_methods(cls: ast.ClassDef) -> set[str]:
    names: set[str] = set()
    for method in cls.body:
        if isinstance(method, ast.FunctionDef) and method.name not in CONSTRUCTORS:
            receiver = [parameter.arg for parameter in (*method.args.posonlyargs, *method.args.args)][:1]
            targets = (t for part in outline.statements_in(method) for t in outline.targets_of(part))
            for target in targets:
                if isinstance(target, ast.Attribute) and getattr(target.value, "id", None) in receiver:
                    names.add(target.attr)
    return names


def binds_own_name(signature: Signature, parameter: Parameter) -> bool:
    """A default such as `n=n` captures a variable, and is not meant to be passed."""
    spec = signature.function.node.args if signature.function else None
    defaults = [*spec.defaults, *spec.kw_defaults] if spec else []
    return any(isinstance(default, ast.Name) and default.id == parameter.name for default in defaults)
