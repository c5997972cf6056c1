"""Replaces mutable forms with immutable ones: a list with a tuple, an item store with `.at[...]`."""

from __future__ import annotations

import ast

import libcst as cst

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.fixes.draft import Draft, NoFixError, expect

_UPDATES: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
}


def list_to_tuple(draft: Draft, repair: Repair) -> str:
    node = draft.find(repair.target, ast.expr)
    if not isinstance(node, ast.List | ast.ListComp):
        if not draft.has_builtin("tuple", node) or isinstance(node, ast.Starred):
            raise NoFixError
        draft.replace_text(node, f"tuple({draft.text(node)})")
        return "Convert the list to a tuple"
    draft.replace(node, _frozen(draft.expression(node), draft.has_builtin("tuple", node)))
    return "Use a tuple instead of the list"


def wrap_in_array(draft: Draft, repair: Repair) -> str:
    node = draft.find(repair.target, ast.expr)
    if isinstance(node, ast.Starred):
        raise NoFixError
    array = draft.spelling("jax.numpy.array", node)
    draft.replace_text(node, f"{array}({draft.text(node)})")
    return f"Wrap it in `{array}`"


def _frozen(node: cst.BaseExpression, has_tuple: bool) -> cst.BaseExpression:
    """A tuple is hashable only if the lists inside it become tuples too."""
    if isinstance(node, cst.Dict | cst.Set | cst.DictComp | cst.SetComp):
        raise NoFixError
    if isinstance(node, cst.List | cst.Tuple):
        elements = [
            element.with_changes(value=_frozen(element.value, has_tuple))
            if isinstance(element, cst.Element)
            else element
            for element in node.elements
        ]
        if isinstance(node, cst.Tuple):
            return node.with_changes(elements=elements)
        left, right = _parentheses(node)
        return cst.Tuple(elements, [*node.lpar, left], [right, *node.rpar])
    if isinstance(node, cst.ListComp):
        if not has_tuple:
            raise NoFixError
        left, right = _parentheses(node)
        generator = cst.GeneratorExp(_frozen(node.elt, has_tuple), node.for_in, lpar=[], rpar=[])
        argument = cst.Arg(generator, whitespace_after_arg=right.whitespace_before)
        return cst.Call(
            cst.Name("tuple"), [argument], node.lpar, node.rpar, whitespace_before_args=left.whitespace_after
        )
    return node


def _parentheses(node: cst.List | cst.ListComp) -> tuple[cst.LeftParen, cst.RightParen]:
    return cst.LeftParen(node.lbracket.whitespace_after), cst.RightParen(node.rbracket.whitespace_before)


def use_at_set(draft: Draft, repair: Repair) -> str:
    node = draft.find(repair.target, ast.stmt)
    match node:
        case ast.Assign(targets=[ast.Subscript(value=array)]):
            method = "set"
        case ast.AugAssign(target=ast.Subscript(value=array), op=operator) if type(operator) in _UPDATES:
            method = _UPDATES[type(operator)]
        case _:
            raise NoFixError
    if not _can_rebind(draft, array, node):
        raise NoFixError
    parsed = draft.statement(node)
    statement = parsed if isinstance(parsed, cst.AugAssign) else expect(parsed, cst.Assign)
    old = statement if isinstance(statement, cst.AugAssign) else statement.targets[0]
    store = expect(old.target, cst.Subscript)
    value = statement.value
    if isinstance(value, cst.Tuple | cst.Yield) and not value.lpar:
        value = value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    indexed = store.with_changes(value=cst.Attribute(store.value, cst.Name("at")))
    update = cst.Call(cst.Attribute(indexed, cst.Name(method)), [cst.Arg(value)])
    if len(value.lpar) == 1 and not isinstance(value, cst.Tuple | cst.Yield):
        # The call's own parentheses take over.
        argument = cst.Arg(
            value.with_changes(lpar=[], rpar=[]), whitespace_after_arg=value.rpar[0].whitespace_before
        )
        update = update.with_changes(args=[argument], whitespace_before_args=value.lpar[0].whitespace_after)
    target = old if isinstance(old, cst.AssignTarget) else cst.AssignTarget(store)
    draft.replace(node, cst.Assign([target.with_changes(target=store.value)], update))
    return f"Use `.at[...].{method}(...)` and assign the result"


def assign_update(draft: Draft, repair: Repair) -> str:
    statement = draft.find(repair.target, ast.Expr)
    match statement.value:
        case ast.Call(func=ast.Attribute(value=ast.Subscript(value=ast.Attribute(attr="at", value=array)))):
            if _can_rebind(draft, array, statement):
                draft.replace_text(statement, f"{draft.text(array)} = {draft.text(statement)}")
                return f"Assign the result to `{draft.text(array)}`"
    raise NoFixError


def _can_rebind(draft: Draft, array: ast.expr, statement: ast.stmt) -> bool:
    """Whether assigning to `array` is legal, may evaluate it twice, and is seen by later code."""
    if isinstance(array, ast.Attribute | ast.Subscript):
        has_effects = any(isinstance(part, ast.Call | ast.NamedExpr | ast.Await) for part in ast.walk(array))
        return not has_effects and "\n" not in draft.text(array)
    if not isinstance(array, ast.Name):
        return False
    scope = draft.names.scope(statement)
    bindings = draft.names.local_bindings(array.id, scope)
    if not bindings:
        return False  # Assigning would make a local of an outer variable.
    if any(isinstance(binding, ast.Global | ast.Nonlocal) for binding in bindings):
        return True
    stores = (ast.Store, ast.Del)
    is_read_later = any(
        (use.lineno, use.col_offset) > (statement.end_lineno or 0, statement.end_col_offset or 0)
        and not isinstance(getattr(draft.names.parents[use], "ctx", None), stores)
        for use in draft.names.references(bindings[0], array.id)
    )
    # Otherwise the store is meant for whoever else holds the array, and would be lost without a word.
    return is_read_later or all(_is_fresh(draft, binding) for binding in bindings)


def _is_fresh(draft: Draft, binding: ast.AST) -> bool:
    return isinstance(draft.names.assigned_value(binding), ast.Call | ast.BinOp)
