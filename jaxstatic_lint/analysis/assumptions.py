"""What a caller that is out of sight may be assumed to pass."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping

from jaxstatic_lint.engine import (
    BOTH_WAYS,
    NONE,
    PLAIN_NUMBERS,
    UNKNOWN,
    Args,
    AssumedCall,
    Class,
    Function,
    Parameter,
    Signature,
    Union,
    Value,
    from_truth,
    kind_of,
    names,
    static,
)
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.syntax.walking import about_nodes
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.transformed import Transformed
from jaxstatic_lint.tracing.values.handles import is_absent

MAX_TAKERS = 8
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


def overridden_sizes(cls: Class, defaults: Mapping[str, Value | None]) -> dict[str, Value]:
    """An integer default is a placeholder where the class's own file passes something else."""
    numbers = (name for name, default in defaults.items() if default and kind_of(default) == "int")
    return {name: PLAIN_NUMBERS["int"] for name in numbers if _is_passed(cls, name)}


def _is_passed(function: Function | Class, name: str) -> bool:
    return any(
        keyword.arg == name and getattr(keyword.value, "value", True) is not None
        for call in outline.calls_of(function.scope.source, function.name)
        for keyword in call.keywords
    )


def reassigned_attributes(cls: Class) -> set[str]:
    return {name for base in cls.mro if base.node for name in _assigned_by_methods(base.node)}


@about_nodes
def _assigned_by_methods(cls: ast.ClassDef) -> set[str]:
    found: set[str] = set()
    for method in cls.body:
        if isinstance(method, ast.FunctionDef) and method.name not in CONSTRUCTORS:
            receiver = [parameter.arg for parameter in (*method.args.posonlyargs, *method.args.args)][:1]
            targets = (t for part in outline.statements_in(method) for t in outline.targets_of(part))
            for target in targets:
                if isinstance(target, ast.Attribute) and getattr(target.value, "id", None) in receiver:
                    found.add(target.attr)
    return found


def captures_variable(signature: Signature, parameter: Parameter) -> bool:
    """A default such as `n=n`, or an enclosing function's variable, is not meant to be passed."""
    if (function := signature.function) is None:
        return False
    spec = function.node.args
    positional = zip(reversed([*spec.posonlyargs, *spec.args]), reversed(spec.defaults), strict=False)
    pairs = (*positional, *zip(spec.kwonlyargs, spec.kw_defaults, strict=True))
    default = next((value for node, value in pairs if node is parameter.node), None)
    if not isinstance(default, ast.Name):
        return False
    scope = names.holder(function.scope, default.id)
    return default.id == parameter.name or (scope is not None and scope.parent is not None)


def static_options(transformed: Transformed) -> dict[str, Value]:
    """A public function's static flags and modes are there to be set, whatever their defaults."""
    signature = transformed.marking.signature if isinstance(transformed, Jit) else None
    if (
        not isinstance(transformed, Jit)
        or not signature
        or not signature.function
        or signature.function.is_private
    ):
        return {}
    marked = transformed.marking.parameters()
    values = {"bool": from_truth(BOTH_WAYS), "str": static("str")}
    kinds = {
        p.name: kind_of(p.default) for p in signature.parameters if p.node and p.default and p.name in marked
    }
    return {name: values[kind] for name, kind in kinds.items() if kind in values}


def taking_a_base(vm: Machine, cls: Class) -> list[tuple[Jit, str]]:
    """The jitted functions beside a base class, each with a static parameter that takes that base."""
    found = []
    for path in dict.fromkeys(base.scope.source.path for base in cls.mro[1:] if base.node):
        beside = vm.modules.load(path, vm).vm
        for jitted in (wrapping.transformed for wrapping in beside.notes.wrappings) if beside else ():
            signature = jitted.marking.signature if isinstance(jitted, Jit) else None
            if isinstance(jitted, Jit) and signature and (function := signature.function):
                for parameter in signature.parameters:
                    written = parameter.node.annotation if parameter.node else None
                    is_static = written is not None and parameter.name in jitted.marking.parameters()
                    if (
                        written
                        and is_static
                        and names.named_by(vm, outline.unquoted(written), function.scope) in cls.mro[1:]
                    ):
                        found.append((jitted, parameter.name))
    return found[:MAX_TAKERS]


def unmarked_defaults(jitted: Jit, signature: Signature) -> frozenset[str]:
    count = len(signature.positional)
    return frozenset(
        parameter.name
        for index, parameter in enumerate(signature.parameters)
        if parameter.node and parameter.default and not is_absent(parameter.default)
        if not captures_variable(signature, parameter) and parameter.name not in jitted.marking.parameters()
        if jitted.marking.covers(index if parameter.by_position else parameter.name, count) is False
    )
