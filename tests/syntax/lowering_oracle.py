"""Compares the lowering of LibCST's tree with what `ast.parse` builds."""

import ast
import sys

from jaxstatic_lint.syntax.lowering.statements import lower_module
from jaxstatic_lint.syntax.native import parse_natively
from jaxstatic_lint.syntax.stack import with_deep_stack


def comparable(tree):
    """One line for each node. CPython's positions for the pieces of an f-string vary between releases."""
    rows = []
    pending = [(tree, False)]
    while pending:
        node, in_f_string = pending.pop()
        fields = {name: value for name, value in ast.iter_fields(node) if name != "type_params"}
        if isinstance(node, ast.JoinedStr):
            fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
        if in_f_string:
            fields.pop("kind", None)
        row = [type(node).__name__]
        if not in_f_string:
            row += [getattr(node, name) for name in node._attributes]
        for name, value in fields.items():
            items = value if isinstance(value, list) else [value]
            row.append((name, [... if isinstance(item, ast.AST) else repr(item) for item in items]))
            is_piece = isinstance(node, ast.JoinedStr) or name == "format_spec"
            is_inside = is_piece or (in_f_string and sys.version_info < (3, 12))
            pending += [(item, is_inside) for item in reversed(items) if isinstance(item, ast.AST)]
        rows.append(row)
    return rows


def assert_lowers_like_cpython(text):
    expected = with_deep_stack(parse_natively, text)
    assert comparable(with_deep_stack(lower_module, text)[0]) == comparable(expected)
