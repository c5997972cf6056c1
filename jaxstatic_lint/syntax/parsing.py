"""Text to tree: by CPython where it can, which is several times faster, and otherwise by LibCST."""

from __future__ import annotations

import ast
import re
import sys

from jaxstatic_lint.syntax.errors import TextError
from jaxstatic_lint.syntax.native import parse_natively

# What text with each release's new syntax must hold. They spare a plain syntax error the cost of LibCST.
_SIGNS = {
    (3, 12): r"""\b(?:def|class)[\s\\]++\w++[\s\\]*+\[|\btype[ \t\\]++\w++[ \t\\]*+[\[=]|\b(?i:r?fr?)["']""",
    (3, 13): r"\b(?:def|class|type)[\s\\]++\w++[\s\\]*+\[",
    (3, 14): r"""\b(?i:r?tr?)["']|\bexcept\b(?:\\\n|[^:\n,]){0,200}+,""",
    (3, 15): r"\blazy[ \t]++(?:import|from)\b",
}


def parse_text(text: str) -> ast.Module:
    """Raises `TextError`. It needs a deep stack."""
    try:
        return parse_natively(text)
    except TextError as error:
        signs = [sign for release, sign in _SIGNS.items() if release > sys.version_info[:2]]
        if not isinstance(error.__cause__, SyntaxError) or not any(re.search(sign, text) for sign in signs):
            raise
        native_error = error

    from jaxstatic_lint.syntax.lowering.statements import lower_module

    try:
        tree, needs = lower_module(text)
    except TextError as error:
        # CPython's messages are better, but it may have stopped at new syntax before the real mistake.
        row = native_error.row
        line = "".join(text.split("\n", row)[row - 1 : row])
        has_other_cause = error.row != row or not error.reason.startswith("syntax error")
        is_unclosed = native_error.reason.endswith("was never closed")
        stopped_early = has_other_cause and not is_unclosed and any(re.search(sign, line) for sign in signs)
        raise (error if stopped_early else native_error) from None
    if needs <= sys.version_info[:2]:
        raise native_error  # LibCST lets some mistakes pass.
    return tree
