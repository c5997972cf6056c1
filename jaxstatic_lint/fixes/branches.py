"""Turns `lax.cond` and `lax.switch` on a static value into Python's choice, which can end a recursion."""

from __future__ import annotations

import ast
import textwrap

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.fixes.draft import Draft, NoFixError
from jaxstatic_lint.fixes.untrace import untrace_within


def untrace_branch(draft: Draft, repair: Repair) -> str:
    call = draft.find(repair.target, ast.Call)
    if call.keywords or any(isinstance(argument, ast.Starred) for argument in call.args):
        raise NoFixError
    match draft.names.called(call), call.args:
        case "jax.lax.cond", [test, then, otherwise, *operands]:
            untrace_within(draft, test)
            functions, tests = [then, otherwise], [_operand(draft, test)]
        case "jax.lax.switch", [index, ast.List(elts=functions) | ast.Tuple(elts=functions), *operands]:
            untrace_within(draft, index)
            # `lax.switch` clamps its index.
            tests = [f"{draft.atom(index)} {'==' if n else '<='} {n}" for n in range(len(functions) - 1)]
        case _:
            raise NoFixError
    if not tests:
        raise NoFixError
    *values, last = (_result(draft, function, operands) for function in functions)
    lines = [f"{value} if {test} else" for value, test in zip(values, tests, strict=True)]
    inner = functions[-1].body if isinstance(functions[-1], ast.Lambda) else call
    if draft.is_rewritten(inner) and last.startswith("(\n") and '"' * 3 not in last and "'" * 3 not in last:
        # The last branch is a choice that was just rewritten, and so continues this one.
        lines += textwrap.dedent(last[2 : last.rindex("\n")]).split("\n")
    else:
        lines.append(last)
    if call.lineno == call.end_lineno:
        is_whole = isinstance(draft.names.parents[call], ast.Return | ast.Assign)
        text = " ".join(lines) if is_whole else f"({' '.join(lines)})"
    else:
        row = draft.source.lines[call.lineno - 1]
        indent = row[: len(row) - len(row.lstrip())]
        text = "(" + "".join(f"\n{indent}    {line}" for line in lines) + f"\n{indent})"
    draft.replace_text(call, text)
    return "Branch in Python"


def _operand(draft: Draft, node: ast.expr) -> str:
    """The text of `node`, fit to be a part of a conditional expression."""
    is_loose = isinstance(node, ast.IfExp | ast.Lambda | ast.NamedExpr | ast.Tuple | ast.Yield)
    return f"({draft.text(node)})" if is_loose else draft.text(node)


def _result(draft: Draft, function: ast.expr, operands: list[ast.expr]) -> str:
    if isinstance(function, ast.Starred):
        raise NoFixError
    if isinstance(function, ast.Lambda) and not function.args.vararg:
        parameters = function.args.args
        is_same = len(parameters) == len(operands) and all(
            parameter.arg == getattr(operand, "id", None)
            or not draft.names.references(parameter, parameter.arg)
            for parameter, operand in zip(parameters, operands, strict=True)
        )
        if is_same and not function.args.kwonlyargs:
            return _operand(draft, function.body)
    return f"{draft.atom(function)}({', '.join(map(draft.text, operands))})"
