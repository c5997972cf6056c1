"""A value in a few words: `f32[32, 128]`, `8`, or `{'w': f32[3], 'b': f32[]}`. Nothing is run."""

from __future__ import annotations

from collections.abc import Sequence

from jaxstatic_lint.engine import (
    Const,
    Dict,
    EnumMember,
    Instance,
    Many,
    Seq,
    Static,
    Union,
    Value,
    kind_of,
)
from jaxstatic_lint.libraries.flax.nnx.variables import Variable
from jaxstatic_lint.syntax.walking import about_nodes
from jaxstatic_lint.tracing.avals import sizes
from jaxstatic_lint.tracing.avals.aval import ANY_AVAL, Aval
from jaxstatic_lint.tracing.values.arrays import ARRAY, Array

_MOST_MEMBERS = 6
_MOST_LEVELS = 3
_MOST_LEAVES = 12
_LONGEST_CONSTANT = 24
_BRACKETS = {"tuple": ("(", ")"), "list": ("[", "]"), "set": ("{", "}")}

_Member = tuple[str, Value]

#: The same arrays are met again and again. Their sizes hold the nodes that they come from.
spelt = about_nodes(Aval.describe)


def unboxed(value: Value) -> Value:
    """A Flax variable stands for what it holds now."""
    return value.content if isinstance(value, Variable) else value


class Outline:
    """`leaves` are those that `text` shows. Unless it `is_whole`, there are others."""

    def __init__(self, value: Value) -> None:
        self.leaves: list[Value] = []
        self.is_whole = True
        self.text = self._of(value, _MOST_LEVELS)

    def _of(self, value: Value, levels: int) -> str:
        value = unboxed(value)
        if type(value) is Seq:
            content, (left, right) = value.content, _BRACKETS.get(value.kind, (f"{value.kind}(", ")"))
            if isinstance(content, Many):
                return f"{left}{self._listed([('', content.element)], levels)}, ...{right}"
            comma = "," * (value.kind == "tuple" and len(content) == 1)
            return f"{left}{self._listed([('', member) for member in content], levels)}{comma}{right}"
        if type(value) is Dict:
            entries = value.entries
            members = [(f"{leaf_text(key)}: ", member) for key, member in entries.known.values()]
            members += [] if entries.rest is None else [("...: ", entries.rest)]
            return f"{{{self._listed(members, levels)}}}"
        if type(value) is Instance:
            # Private attributes are mostly a library's own, and so are cells that are no identifiers.
            names = [name for name in value.cells if str(name).isidentifier() and not name.startswith("_")]
            members = [(f"{n}=", value.cells[n]) for n in names if isinstance(value.cells[n], Value)]
            self.is_whole &= value.cls.record is not None and len(members) == len(value.cls.record.fields)
            return f"{value.cls.name}({self._listed(members, levels) or '...'})"
        if type(value) is Union and levels:
            return " | ".join(dict.fromkeys(self._of(option, levels - 1) for option in value.options))
        self.leaves.append(value)
        return leaf_text(value) or "?"

    def _listed(self, members: Sequence[_Member], levels: int) -> str:
        parts: list[str] = []
        for label, member in members:
            if not levels or len(parts) == _MOST_MEMBERS or len(self.leaves) >= _MOST_LEAVES:
                self.is_whole = False
                return ", ".join([*parts, "..."])
            parts.append(label + self._of(member, levels - 1))
        return ", ".join(parts)


def leaf_text(value: Value) -> str:
    """Empty if nothing can be said."""
    if isinstance(value, Array):
        return spelt(value.aval) if value.form == ARRAY or value.aval[:3] != ANY_AVAL[:3] else ""
    if type(value) is Const:
        # Python refuses to spell a huge integer.
        is_huge = type(value.value) is int and abs(value.value) >= sizes.MAX_SIZE
        text = "" if is_huge else repr(value.value)
        return text if 0 < len(text) <= _LONGEST_CONSTANT else kind_of(value)
    if type(value) is Static:
        return value.kind if value.formula is None or (size := sizes.spelt(value)) == "?" else size
    return f"{value.cls.name}.{value.name}" if type(value) is EnumMember else ""
