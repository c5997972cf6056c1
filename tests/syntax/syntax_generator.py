"""Seeded random Python text, from a grammar with odd layouts. Not all of it is valid."""

import json
import re

# `<x>` is a rule. `~` is optional space, `_` required space: inside brackets either may break the line.
# LibCST cannot read `(a): int`, nor a line break inside `async for`, so those are left out.
GRAMMAR = {
    "name": ["a", "b", "é", "ﬁ", "match", "type", "名"],
    "atom": ["<name>", "<name>", "1", "0x_f", "1e3j", "2.", "None", "True", "...", "<string>"],
    "string": [
        "'s'", 'u"é\\n"', "r'\\d#'", "'''a\n(b'''", "'a'~'b'", "b'a'~b'b'", "f'{<name>}'",
        "'p'~f'{a!r:>{b}}q'~'r'",
        "f'{{{a = }}}'", 'rf"\\{a}\\d"', "f'''\\N{BULLET}\n{a:.2f}'x'''",
        "f''", 'f"{(<e>)}"', "f'{a:}'",
    ],
    "primary": [
        "<atom>", "<atom>", "(~<e>~)", "(~(~<e>~,~)~)", "(~)", "<primary>_.~<name>", "<primary>~(~<args>~)",
        "<primary>~[~<index>~]", "[~<items>~]", "{~<items>~}", "(~<e>~,~<items>~)", "{~}",
        "{~<e>~:~<e>~,~**~<primary>~}", "[~<e>_<for>~]", "{~<e>_<for>~}",
        "(~<e>_<for>~)", "{~<e>~:~<e>_<for>~}",
        "(~<name>~:=~<e>~)", "(~yield~)", "(~yield_<items>~)", "(~yield_from_<e>~)",
    ],
    "sum": ["<primary>", "<primary>", "<sum>~<op>~<sum>", "-~<sum>", "await_<primary>"],
    "op": ["+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "|", "&", "^"],
    "test": [
        "<sum>", "<sum>", "<sum>_<cmp>_<sum>", "<sum>_<cmp>_<sum>_<cmp>_<sum>", "not_<test>",
        "<test>_and_<test>", "<test>_or_<test>",
    ],
    "cmp": ["==", "!=", "<=", ">", "in", "not_in", "is", "is_not"],
    "e": ["<test>", "<test>", "<test>", "<test>_if_<test>_else_<e>", "lambda_<bare>~:~<e>"],
    "items": ["<e>", "<e>~,", "<e>~,~<items>", "*~<primary>~,~<items>"],
    "args": ["", "<items>", "<e>_<for>", "<e>~,~a~=~<e>~,~*~<e>", "**~<e>~,~b~=~<e>~,"],
    "index": ["<items>", ":", "<e>~:~<e>", ":~:~<e>", "<e>~:~:~,~<index>", "*~<primary>"],
    "for": ["for_<target>_in_<test>", "async for_<target>_in_<test>_if_<test>_<for>"],
    "single": ["<name>", "(~<name>~)", "<primary>_.~a", "<primary>~[~<index>~]"],
    "target": ["<single>", "<single>~,", "(~<single>~,~*~<single>~)", "[~<target>~]"],
    "bare": ["", "a", "a~,~/", "a~=~<e>~,~/~,~b~=~<e>~,", "*~a~,~b", "*~,~a~=~<e>~,~**~b~,"],
    "params": ["<bare>", "a~:~<e>~=~<e>~,~*~b~:~*~<primary>", "**~a~:~<e>"],
    "small": [
        "pass", "<items>", "<target>~=~<target>~=~<items>", "<single>~<op>=~<e>", "<name>~:~<e>",
        "a~.~b~:~<e>~=~<e>", "return", "return_<items>", "raise", "raise_<e>_from_<e>", "assert_<e>~,~<e>",
        "del_<single>~,~<single>~,", "del_(~<single>~,~)", "global_a~,~é", "nonlocal_a", "break", "continue",
        "import_a~.~b_as_é~,~b", "from_.~..a_import_(~a_as_b~,~)", "from_._import_*", "<small>~;~<small>",
    ],
    "pattern": [
        "<name>", "\u203f", "1", "-~1~+~2j", "'a'~'b'", "None", "a~.~b", "(~<pattern>~)", "(~)",
        "(~<pattern>~,~*~a~)", "[~*~\u203f~,~<pattern>~,~]", "{~1~:~<pattern>~,~**~a~,~}",
        "a~(~<pattern>~,~b~=~<pattern>~)", "<pattern>~|~<pattern>", "(~<pattern>_as_a~)",
    ],
    "block": [
        ":~<small>\n", ":~<small>~;\n", ": # é\n\x0e<statement>\x0f", ":\n\n\x0e<statement><statement>\x0f",
    ],
    "statement": [
        "<small>\n", "<small>~# é\n", "if_<e><block>", "if_<e><block>elif_<e><block>else<block>",
        "while_<e><block>else<block>", "async_for_<target>_in_<items><block>",
        "with_<e>_as_<single>~,~<e><block>",
        "async_with_(~<e>_as_a~,~<e>~,~)<block>", "try<block>except_<e>_as_a<block>except<block>else<block>",
        "try<block>except~*~<e><block>finally<block>", "@~<e>\nasync_def_a~(~<params>~)~->~<e><block>",
        "def_é~(~<params>~)<block>", "@~a\n\n@~b\nclass_a<block>", "class_a~(~<items>~)<block>",
        "class_a~(~b~,~a~=~<e>~)<block>",
        "match_<items>~:\n\x0ecase_<pattern>_if_<e><block>case_<pattern>~,<block>\x0f",
    ],
}  # fmt: skip
RULE = re.compile(r"<([a-z]+)>")


def _expand(rule, rng, depth):
    choices = GRAMMAR[rule]
    template = rng.choice(choices) if depth > 0 else choices[0]
    return RULE.sub(lambda match: _expand(match[1], rng, depth - rng.choice([0, 1, 1])), template)


def random_module(rng):
    """In the grammar, the control characters open and close a block, and the undertie is a real `_`."""
    raw = "".join(_expand("statement", rng, rng.randint(2, 6)) for _ in range(rng.randint(1, 3)))
    unit = rng.choice(["    ", "\t", " "])
    pieces, indent, brackets, at_line_start = [], 0, 0, True
    for token in re.findall(r"'''.*?'''|0x_f|.", raw, re.DOTALL):
        if token in "\x0e\x0f":
            indent += 1 if token == "\x0e" else -1
            continue
        if at_line_start:
            pieces.append(unit * indent)
        at_line_start = token == "\n"
        brackets += (token in "([{") - (token in ")]}")
        if token in "~_":
            odd = ["\t", " \f", " \\\n ", *(["\n", "  # é )\n\n  "] if brackets else [])]
            token = rng.choice(odd) if rng.random() < 0.1 else " " if token == "_" else rng.choice(["", " "])
        pieces.append(token.replace("\u203f", "_"))
    return "".join(pieces)


def damaged(text, rng):
    """Cut short, or with a stretch dropped, repeated or replaced."""
    start = rng.randrange(len(text))
    end = start + rng.randint(1, 6)
    junk = rng.choice(["", text[start:end] * 2, *"([{}])'\"\\\n\0:,#\r\t\ud800", "f'{", "t'", '"""'])
    return text[:start] if rng.random() < 0.3 else text[:start] + junk + text[end:]


def notebook(*cells, **metadata):
    """A `str` is a code cell."""
    return json.dumps(
        {
            "cells": [
                {"cell_type": "code", "metadata": {}, "outputs": [], "source": cell.splitlines(keepends=True)}
                if isinstance(cell, str)
                else cell
                for cell in cells
            ],
            "metadata": metadata,
            "nbformat": 4,
        },
        indent=1,
    )
