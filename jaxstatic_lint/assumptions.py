"""What a caller that is out of sight may be assumed to pass."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import lru_cache

from jaxstatic_lint.engine.arguments import Args, AssumedCall, Parameter, Signature
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.objects import Class
from jaxstatic_lint.engine.values import NONE, UNKNOWN, Union, Value
from jaxstatic_lint.models.handles import is_absent
from jaxstatic_lint.syntax.source import Source

CONSTRUCTORS = ("__init__", "__post_init__", "setup")
_ASSIGNED = re.compile(
    r"^[ \t]*([\w., ()]*self\.[\w., ()]+?)[ \t]*(?::[^=\n]+)?[-+*/|&@]?=(?!=)", re.MULTILINE
)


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
) -> Args:
    args = Args(call_at(node), [])
    is_in_order = True
    for index, parameter in enumerate(signature.parameters):
        if index == 0 and receiver is not None:
            value: Value | None = receiver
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
    is_private = signature.function is not None and signature.function.is_private
    if not is_private and parameter.name not in _keywords_passed(vm.root.source):
        return None
    return Union((NONE, UNKNOWN), True, vm.heap.clock)


@lru_cache(maxsize=1)
def _keywords_passed(source: Source) -> frozenset[str]:
    return frozenset(re.findall(r"\b(\w++)=(?!None\b)", source.text))


def reassigned_attributes(cls: Class) -> set[str]:
    names: set[str] = set()
    for base in cls.mro:
        lines = base.scope.source.lines
        for method in base.node.body if base.node else ():
            if isinstance(method, ast.FunctionDef) and method.name not in CONSTRUCTORS:
                body = (
                    line
                    for line in lines[method.lineno : method.end_lineno]
                    if "self." in line and "=" in line
                )
                for targets in _ASSIGNED.findall("\n".join(body)):
                    names.update(re.findall(r"self\.(\w+)(?![\w.(])", targets))
    return names


def binds_own_name(signature: Signature, parameter: Parameter) -> bool:
    """A default such as `n=n` captures a variable, and is not meant to be passed."""
    spec = signature.function.node.args if signature.function else None
    defaults = [*spec.defaults, *spec.kw_defaults] if spec else []
    return any(isinstance(default, ast.Name) and default.id == parameter.name for default in defaults)
