"""Takes a static value out of a `pallas_call`'s operands, and binds it to the kernel with `partial`."""

from __future__ import annotations

import ast

import libcst as cst

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.fixes import sequences
from jaxstatic_lint.fixes.draft import Draft, NoFixError, expect
from jaxstatic_lint.fixes.sites import PARTIAL
from jaxstatic_lint.syntax.names import Names

# These count or place the operands in ways that are not rewritten here.
_POSITIONAL_OPTIONS = frozenset({"grid_spec", "input_output_aliases", None})


def bind_operand(draft: Draft, repair: Repair) -> str:
    names = draft.names
    operand, kernel = draft.find(repair.target, ast.expr), draft.find(repair.related, ast.expr)
    launch = names.parents[operand]
    builder = names.parents[kernel]
    if isinstance(builder, ast.keyword):
        builder = names.parents[builder]
    if not isinstance(launch, ast.Call) or operand not in launch.args or not isinstance(builder, ast.Call):
        raise NoFixError
    if any(isinstance(argument, ast.Starred) for argument in launch.args):
        raise NoFixError
    if launch.func is not builder and not _is_known_when_built(names, operand, launch, builder):
        raise NoFixError
    if any(keyword.arg in _POSITIONAL_OPTIONS for keyword in builder.keywords):
        raise NoFixError

    is_partial = isinstance(kernel, ast.Call) and names.qualified(kernel.func) == PARTIAL
    _make_keyword_only(
        draft, kernel.args[0] if isinstance(kernel, ast.Call) and is_partial else kernel, repair.name
    )

    position = [argument for argument in launch.args if argument not in draft.removed].index(operand)
    draft.removed.add(operand)
    current = expect(draft.expression(launch), cst.Call)
    binding = sequences.keyword_argument(repair.name, current.args[position].value)
    current = sequences.without(current, position)

    built = expect(current.func if launch.func is builder else draft.expression(builder), cst.Call)
    built = _without_spec(built, position)
    index = sequences.keyword_index(built, "kernel") or 0
    function = built.args[index].value
    if not isinstance(function, cst.Call):
        function = cst.Call(draft.spell(PARTIAL, kernel), [cst.Arg(function)])
    built = sequences.with_value(built, index, sequences.appended(function, binding))
    if launch.func is builder:
        draft.replace(launch, current.with_changes(func=built))
    else:
        draft.replace(builder, built)
        draft.replace(launch, current)
    return f"Bind `{repair.name}` to the kernel with `partial`"


def _is_known_when_built(names: Names, operand: ast.expr, launch: ast.Call, builder: ast.Call) -> bool:
    """For `run = pallas_call(...)` and a single `run(...)` later in the same block of code."""
    assignment = names.parents[builder]
    if not isinstance(assignment, ast.Assign) or not isinstance(launch.func, ast.Name):
        return False
    bindings = names.bindings(launch.func.id, launch)
    if bindings != assignment.targets or names.references(bindings[0], launch.func.id) != [launch.func]:
        return False
    variables = [part for part in ast.walk(operand) if isinstance(part, ast.Name)]
    return all(
        names.bindings(variable.id, variable) == names.bindings(variable.id, builder)
        and all(getattr(b, "lineno", 0) < builder.lineno for b in names.bindings(variable.id, variable))
        for variable in variables
    )


def _without_spec(builder: cst.Call, position: int) -> cst.Call:
    index = sequences.keyword_index(builder, "in_specs")
    if index is None:
        return builder
    specs = builder.args[index].value
    if not isinstance(specs, cst.List | cst.Tuple) or position >= len(specs.elements):
        raise NoFixError
    if any(isinstance(element, cst.StarredElement) for element in specs.elements):
        raise NoFixError
    return sequences.with_value(builder, index, sequences.without(specs, position))


def _make_keyword_only(draft: Draft, reference: ast.expr, name: str) -> None:
    """Refs are passed by position, so the bound parameter has to move out of their way."""
    names = draft.names
    function = names.function(reference)
    if not isinstance(function, ast.FunctionDef) or function.decorator_list:
        raise NoFixError
    if names.references(function, function.name) != [reference]:
        raise NoFixError  # Its other users would break.
    parameter = next((parameter for parameter in function.args.args if parameter.arg == name), None)
    if parameter is None:
        raise NoFixError
    for use in names.references(parameter, name):
        _drop_load(draft, use)
    header = draft.header(function)
    draft.replace_header(function, header.with_changes(params=_moved_last(header.params, name)))


def _drop_load(draft: Draft, use: ast.Name) -> None:
    """`n[...]` read the Ref, and is now plain `n`."""
    node: ast.AST = use
    while isinstance(parent := draft.names.parents[node], ast.Subscript) and parent.value is node:
        if not isinstance(parent.ctx, ast.Load):
            raise NoFixError
        if ast.unparse(parent.slice) in ("...", "()"):
            draft.replace(parent, draft.expression(parent.value))
        node = parent


def _moved_last(parameters: cst.Parameters, name: str) -> cst.Parameters:
    """The commas, and so the layout, stay where they are while the parameters move between them."""
    star = [parameters.star_arg] if isinstance(parameters.star_arg, cst.Param | cst.ParamStar) else []
    old = [*parameters.params, *star, *parameters.kwonly_params]
    if any(sequences.has_comment(parameter) for parameter in old):
        raise NoFixError
    moved = next((parameter for parameter in parameters.params if parameter.name.value == name), None)
    if moved is None:
        raise NoFixError
    positional = [parameter for parameter in parameters.params if parameter is not moved]
    new = [*positional, *(star or [cst.ParamStar()]), *parameters.kwonly_params, moved]
    commas = [parameter.comma for parameter in old]
    if not star:
        commas.insert(
            -1, commas[-2] if len(old) > 1 else cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
        )
    closing = old[-1].whitespace_after_param if isinstance(old[-1], cst.Param) else cst.SimpleWhitespace("")
    laid_out = []
    for parameter, comma in zip(new, commas, strict=True):
        space = closing if parameter is moved else cst.SimpleWhitespace("")
        spacing = {"whitespace_after_param": space} if isinstance(parameter, cst.Param) else {}
        laid_out.append(parameter.with_changes(comma=comma, **spacing))
    split = len(positional)
    return parameters.with_changes(
        params=laid_out[:split], star_arg=laid_out[split], kwonly_params=laid_out[split + 1 :]
    )
