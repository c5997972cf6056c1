"""Rewrites a `jnp` or `lax` call on static values so that it is computed while tracing, not staged."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import libcst as cst

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.fixes import equivalents
from jaxstatic_lint.fixes.draft import Draft, NoFixError, code_of, expect
from jaxstatic_lint.fixes.sequences import has_comment
from jaxstatic_lint.syntax.names import Names

_ARRAY_MAKERS = ("jax.numpy.array", "jax.numpy.asarray")
_JAX_ONLY_ATTRIBUTES = ("at", "block_until_ready", "sharding", "devices", "weak_type", "aval")
_ATOMS = (cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.BaseNumber)


def untrace_call(draft: Draft, repair: Repair) -> str:
    call = draft.find(repair.target, ast.Call)
    _untrace(draft, call, repair.name, needs_hash=repair.replacement == "hashable")
    return f"Compute `{draft.source.segment(call.func)}` without JAX"


def _untrace(draft: Draft, call: ast.Call, name: str, needs_hash: bool = False) -> None:
    if draft.is_rewritten(call):
        return
    for argument in call.args:
        untrace_within(draft, argument)
    current = expect(draft.expression(call), cst.Call)
    numpy_name = equivalents.numpy_name(name)
    if numpy_name is None or any(keyword.arg not in equivalents.NUMPY_KEYWORDS for keyword in call.keywords):
        raise NoFixError
    uses = list(_array_uses(draft.names, call))
    if any(map(_needs_jax, uses)):
        raise NoFixError
    is_plain = not call.keywords and not any(isinstance(argument, ast.Starred) for argument in call.args)
    new = None
    if is_plain and not has_comment(current) and not uses:
        new = _python_form(draft, call, current, numpy_name)
    if new is None and needs_hash and numpy_name not in equivalents.GIVE_SCALARS:
        raise NoFixError
    draft.replace(call, new or current.with_changes(func=draft.spell(f"numpy.{numpy_name}", call)))


def untrace_within(draft: Draft, node: ast.AST) -> None:
    """An inner call would hand the outer one a tracer."""
    name = draft.names.qualified(node.func) if isinstance(node, ast.Call) else ""
    if isinstance(node, ast.Call) and equivalents.numpy_name(name):
        _untrace(draft, node, name)
    else:
        for child in ast.iter_child_nodes(node):
            untrace_within(draft, child)


def _python_form(draft: Draft, call: ast.Call, current: cst.Call, name: str) -> cst.BaseExpression | None:
    """Plain Python, where the arguments are numbers or a shape."""
    values = [argument.value for argument in current.args]
    if len(values) == 1 and (function := equivalents.REDUCTIONS.get(name)):
        return _reduction(draft, call, values[0], function)
    if not all(_is_number(draft.names, argument) for argument in call.args):
        return None
    if len(values) == 3 and name == "where":
        test, then, otherwise = (
            code_of(_parenthesised(v) if isinstance(v, cst.IfExp) else v) for v in values
        )
        choice = cst.parse_expression(f"({then} if {test} else {otherwise})")
        is_whole = isinstance(draft.names.parents[call], ast.Assign | ast.Return) and "\n" not in code_of(
            choice
        )
        return choice.with_changes(lpar=[], rpar=[]) if is_whole else choice
    if len(values) == 2 and (symbol := equivalents.OPERATORS.get(name)):
        left, right = (code_of(_parenthesised(value)) for value in values)
        return _fitted(
            draft, call, cst.parse_expression(f"({left} {symbol} {right})").with_changes(lpar=[], rpar=[])
        )
    if len(values) == 1 and name in ("array", "asarray"):
        return _fitted(draft, call, values[0])
    function = equivalents.ON_NUMBERS.get(name)
    callee = _spell(draft, function, call) if function else None
    return current.with_changes(func=callee) if callee else None


def _reduction(draft: Draft, call: ast.Call, value: cst.BaseExpression, function: str) -> cst.Call | None:
    """`prod(array(x.shape))` needs no array."""
    inner = call.args[0]
    is_array = isinstance(inner, ast.Call) and draft.names.qualified(inner.func) in _ARRAY_MAKERS
    if not (
        is_array and isinstance(inner, ast.Call) and isinstance(value, cst.Call) and len(value.args) == 1
    ):
        return None
    callee = _spell(draft, function, call) if inner.args and _is_numbers(draft.names, inner.args[0]) else None
    return value.with_changes(func=callee) if callee else None


def _spell(draft: Draft, function: str, at: ast.expr) -> cst.BaseExpression | None:
    if "." in function:
        return draft.spell(function, at)
    return cst.Name(function) if draft.has_builtin(function, at) else None


def _parenthesised(value: cst.BaseExpression) -> cst.BaseExpression:
    if value.lpar or isinstance(value, _ATOMS):
        return value
    return value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def _fitted(draft: Draft, call: ast.Call, value: cst.BaseExpression) -> cst.BaseExpression:
    """A call binds tighter than what replaces it."""
    binds_operand = isinstance(draft.names.parents[call], ast.BinOp | ast.UnaryOp | ast.Compare | ast.Starred)
    is_loose = not isinstance(value, (*_ATOMS, cst.BinaryOperation, cst.UnaryOperation))
    return _parenthesised(value) if binds_operand or is_loose or "\n" in code_of(value) else value


def _needs_jax(use: ast.Attribute | ast.Subscript) -> bool:
    """NumPy's arrays lack some attributes, and reject an index that turns out to be traced."""
    if isinstance(use, ast.Attribute):
        return use.attr in _JAX_ONLY_ATTRIBUTES
    return any(isinstance(node, ast.Name) for node in ast.walk(use.slice))


def _array_uses(names: Names, call: ast.Call) -> Iterator[ast.Attribute | ast.Subscript]:
    """Where the result meets an attribute or an index, at once or through a variable."""
    pending: list[ast.AST] = [call]
    seen = set()
    while pending:
        node = pending.pop()
        parent = names.parents[node]
        if node in seen:
            continue
        seen.add(node)
        if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node:
            yield parent
        elif isinstance(parent, ast.BinOp | ast.UnaryOp):
            pending.append(parent)
        elif isinstance(parent, ast.Assign):
            pending += [
                u for t in parent.targets if isinstance(t, ast.Name) for u in names.references(t, t.id)
            ]


def _is_numbers(names: Names, node: ast.expr) -> bool:
    """Whether `node` is a flat sequence of numbers."""
    match node:
        case ast.Attribute(attr="shape"):
            return True
        case ast.Subscript(value=value, slice=ast.Slice()):
            return _is_numbers(names, value)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return all(_is_number(names, item) for item in items)
    return False


def _is_number(names: Names, node: ast.expr, depth: int = 4) -> bool:
    """Whether a static value is a number rather than an array. NumPy's form is right for both."""
    match node:
        case ast.Constant(value=value):
            return isinstance(value, int | float)
        case ast.Attribute(attr="ndim" | "size") | ast.Call(func=ast.Name(id="len" | "int" | "float")):
            return True
        case ast.Subscript(value=ast.Attribute(attr="shape"), slice=index):
            return not isinstance(index, ast.Slice)
        case ast.UnaryOp(operand=operand):
            return _is_number(names, operand, depth)
        case ast.BinOp(left=left, right=right):
            return _is_number(names, left, depth) and _is_number(names, right, depth)
        case ast.Compare(left=left, comparators=others):
            return all(_is_number(names, part, depth) for part in (left, *others))
        case ast.Call(func=function, args=arguments, keywords=[]):
            name = equivalents.numpy_name(names.qualified(function))
            is_elementwise = name in (*equivalents.OPERATORS, *equivalents.ON_NUMBERS, "where")
            return is_elementwise and all(_is_number(names, argument, depth) for argument in arguments)
        case ast.Name(id=name) if depth:
            bindings = names.bindings(name, node)
            return bool(bindings) and all(_binds_number(names, binding, depth - 1) for binding in bindings)
    return False


def _binds_number(names: Names, binding: ast.AST, depth: int) -> bool:
    if isinstance(binding, ast.arg):
        if binding.annotation is not None:
            return isinstance(binding.annotation, ast.Name) and binding.annotation.id in ("int", "float")
        return _is_hashed(names, binding)
    value = names.assigned_value(binding)
    return value is not None and _is_number(names, value, depth)


def _is_hashed(names: Names, parameter: ast.arg) -> bool:
    """A static parameter of a jitted function cannot hold an array."""
    decorators = getattr(names.scope(parameter), "decorator_list", [])
    return any(names.qualified(part) == "jax.jit" for decorator in decorators for part in ast.walk(decorator))
