"""LibCST's parser has no limits of its own, and crashes the process when its stack runs out."""

from __future__ import annotations

import keyword
from dataclasses import dataclass

import libcst

from jaxstatic_lint.syntax.errors import TextError
from jaxstatic_lint.syntax.limits import MAX_DEPTH, TOO_DEEP, check_size
from jaxstatic_lint.syntax.scanner import CLOSERS, OPENERS, tokens

MAX_LIBCST_SIZE = 1_000_000
# The same as CPython's.
_MAX_BRACKETS = 200
_MAX_INDENTS = 100

# Operators are counted, which overstates the depth: `a.b + c.d` has three and is two deep.
_MAX_OPERATORS = 2 * MAX_DEPTH
_KEYWORDS = frozenset(keyword.kwlist) - {"None", "True", "False"}


@dataclass
class _Bracket:
    """Bounds the depth of one bracket's contents, or of a logical line."""

    operators: int = 0
    lambdas: int = 0  # A comma may be between a lambda's parameters, so it does not end one.
    deepest_inner: int = 0
    deepest: int = 0


def parse_with_libcst(text: str) -> libcst.Module:
    """`text` and one more line end, parsed. Raises `TextError`. It needs a deep stack."""
    check_size(text, MAX_LIBCST_SIZE, "code in syntax newer than the running Python")
    _check_nesting(text)
    try:
        return libcst.parse_module(text + "\n")
    except libcst.ParserSyntaxError as error:
        raise TextError("syntax error: invalid syntax", error.raw_line, error.raw_column + 1) from error
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Odd input trips its validation, and a panic in Rust is no `Exception`.
        raise TextError(f"syntax error, or syntax that LibCST cannot read: {error}") from error


def _check_nesting(text: str) -> None:
    brackets = [_Bracket()]
    elifs_by_indent: dict[int, int] = {}
    at_line_start = True
    for token, end in tokens(text):
        if at_line_start and token != "\n":
            _enter_line(elifs_by_indent, text[text.rfind("\n", 0, end) + 1 : end], token)
            if len(elifs_by_indent) > _MAX_INDENTS or sum(elifs_by_indent.values()) > MAX_DEPTH:
                raise TextError.at(TOO_DEEP, text, end - 1)
        at_line_start = token == "\n"
        current = brackets[-1]
        if token == "\n":
            brackets = [_Bracket()]
        elif token in OPENERS:
            current.operators += 1
            brackets.append(_Bracket())
            if len(brackets) > _MAX_BRACKETS + 1:
                raise TextError.at("syntax error: too many nested parentheses", text, end - 1)
        elif token in CLOSERS and len(brackets) > 1:
            inner, current = brackets.pop(), brackets[-1]
            current.deepest_inner = max(current.deepest_inner, inner.deepest)
        elif token in (",", ";"):
            current.operators = current.deepest_inner = 0
        elif token == "lambda":
            current.lambdas += 1
        elif token == ":" and current.lambdas:
            continue
        elif token in _KEYWORDS or not (token[-1].isalnum() or token[-1] == "_"):
            current.operators += 1
        current.deepest = max(current.deepest, current.operators + current.lambdas + current.deepest_inner)
        if current.deepest + sum(outer.operators + outer.lambdas for outer in brackets[:-1]) > _MAX_OPERATORS:
            raise TextError.at(TOO_DEEP, text, end - 1)


def _enter_line(elifs_by_indent: dict[int, int], line_start: str, first_token: str) -> None:
    spaces = line_start[: len(line_start) - len(line_start.lstrip())]
    indent = len(spaces.rpartition("\f")[2].expandtabs())
    for deeper in [other for other in elifs_by_indent if other > indent]:
        del elifs_by_indent[deeper]
    chain = elifs_by_indent.get(indent, 0)
    elifs_by_indent[indent] = chain + 1 if first_token in ("elif", "else") else 0
