"""Reads the pieces from which programs are built. A file's name in `pieces/` starts with their role.

A piece starts with `== NAME: KINDS [-> KIND] [*WEIGHT] [| CODE]`: the kinds of value that it takes, and
the kind that it hands on. Its code runs in place, and may be followed by these sections:

    -- top      definitions for the top of the current file
    -- lib      definitions for helpers.py, reached as `${lib}name`
    -- end      statements for the end of main.py, which reaches the current file as `${here}name`
    -- plain    short for a top-level `f$k(x, $b)` that holds the rest of the program
    -- field    the same, but it reads `$b` from its argument's `size`
    -- run      empty; says that tracing is not enough, and the program must really run

`$a` is the incoming value, `$b` the outgoing one, and `$k` a suffix for new names. `x` is always an array
of four floats. A line `$body` is the rest of the program, which sets `out` to a float scalar; `$return`
also returns it. Without either, the rest follows the piece's code. In the subjects other than
"tracing", `out` is any array or tree.

`<<a;b;c>>` is drawn anew for each program: `a` half of the time, or else one of the others. A probe's
`$shape` and `$dtype` are those that JAX gave to `out`.
"""

from __future__ import annotations

import random
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

KIND_GROUPS = {"any": "int float flag vector shape text", "number": "int float flag vector"}
KIND_GROUPS["tree"] = "array pair record other"
SHORTHANDS = {
    "plain": ["def f$k(x, $b):", "    $return"],
    "field": ["def f$k(x, config):", "    $b = config.size", "    $return"],
}
_HEADER = re.compile(r"== ([\w-]+):((?: \w+)*)(?: -> (\w+))?(?: \*(\d+))?(?: \| (.+))?")
_CHOICE = re.compile(r"<<(.*?)>>")


@dataclass(frozen=True)
class Piece:
    role: str
    name: str
    takes: frozenset[str]
    gives: str | None
    weight: int
    sections: dict[str, list[str]] = field(compare=False, default_factory=lambda: defaultdict(list))
    choices: tuple[str, ...] = ()
    shape: str = field(compare=False, default="()")
    dtype: str = field(compare=False, default="float32")

    def __str__(self) -> str:
        return f"{self.role}:{self.name}"

    def mentions(self, *placeholders: str) -> bool:
        text = "\n".join(line for lines in self.sections.values() for line in lines)
        return any(re.search(rf"\${name}\b", text) for name in placeholders)

    def drawn(self, chance: random.Random) -> Piece:
        """With each of its choices made."""
        made: list[str] = []

        def choose(match: re.Match[str]) -> str:
            usual, *others = match[1].split(";")
            made.append(usual if chance.random() < 0.5 else chance.choice(others))
            return made[-1]

        sections = {name: [_CHOICE.sub(choose, line) for line in old] for name, old in self.sections.items()}
        return replace(self, sections=defaultdict(list, sections), choices=tuple(made))


def _read(path: Path) -> list[Piece]:
    pieces: list[Piece] = []
    section = "code"
    for row, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.startswith("=="):
            if not (header := _HEADER.fullmatch(line)):
                raise ValueError(f"{path}:{row}: malformed header")
            name, kinds, gives, weight, code = header.groups()
            takes = frozenset(KIND_GROUPS.get(kinds.strip(), kinds).split())
            pieces.append(Piece(path.stem.partition("_")[0], name, takes, gives, int(weight or 1)))
            section = "code"
            pieces[-1].sections[section] += [code] if code else []
        elif line.startswith("-- "):
            section = line[3:]
            pieces[-1].sections[section] = []
            pieces[-1].sections["top"] += SHORTHANDS.get(section, [])
        elif not line.startswith("#"):
            pieces[-1].sections[section].append(line)
    return pieces


@cache
def all_pieces() -> tuple[Piece, ...]:
    paths = sorted(Path(__file__).with_name("pieces").glob("*.txt"))
    return tuple(piece for path in paths for piece in _read(path))
