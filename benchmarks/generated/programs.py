"""Draws recipes from a seed, and writes each as a program."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from string import Template

from benchmarks.generated.pieces import Piece, all_pieces

Recipe = tuple[Piece, ...]
Program = dict[str, str]

MAIN, LIBRARY = "main.py", "helpers.py"
_CHAIN = (
    ("operation", 0.3),
    ("wrapper", 1.0),
    ("operation", 1.0),
    ("operation", 0.6),
    ("wrapper", 0.25),
    ("operation", 0.4),
    ("probe", 1.0),
)
# For each subject, the roles in order, each with the chance that a program has it.
PLANS = {
    "tracing": (
        ("origin", 1.0),
        ("carrier", 0.2),
        ("transform", 1.0),
        ("carrier", 0.7),
        ("carrier", 0.35),
        ("transform", 0.3),
        ("carrier", 0.3),
        ("transform", 0.05),
        ("guard", 0.12),
        ("use", 1.0),
    ),
    "arrays": (("array", 1.0), *_CHAIN),
    "data": (("data", 1.0), *_CHAIN),
    "contracts": (
        ("tree", 1.0),
        ("contract", 1.0),
        ("change", 0.6),
        ("contract", 0.3),
        ("change", 0.3),
        ("result", 1.0),
    ),
}
_MODULES = "collections contextlib copy dataclasses functools math operator types typing chex jax helpers"
IMPORTS = {
    **{name: f"import {name}" for name in _MODULES.split()},
    "jnp": "import jax.numpy as jnp",
    "np": "import numpy as np",
    "eqx": "import equinox as eqx",
    "nn": "import flax.linen as nn",
    "nnx": "from flax import nnx",
    "struct": "from flax import struct",
    "partial": "from functools import partial",
    "lax": "from jax import lax",
    "pl": "from jax.experimental import pallas as pl",
    "P": "from jax.sharding import PartitionSpec as P",
    "NamedTuple": "from typing import NamedTuple",
}


def recipes(seed: int, subject: str = "tracing") -> Iterator[Recipe]:
    """An endless stream without repeats."""
    chance = random.Random(seed)
    seen = set()
    for _ in count():
        recipe: list[Piece] = []
        kind = None
        for role in (role for role, odds in PLANS[subject] if chance.random() < odds):
            fitting = [p for p in all_pieces() if p.role == role and (kind is None or kind in p.takes)]
            recipe.append(chance.choices(fitting, [piece.weight for piece in fitting])[0].drawn(chance))
            kind = recipe[-1].gives or kind
        if tuple(recipe) not in seen:
            seen.add(tuple(recipe))
            yield tuple(recipe)


def is_about_tracing(recipe: Recipe) -> bool:
    return recipe[0].role == "origin"


def must_run(recipe: Recipe) -> bool:
    """Otherwise JAX raises the same if the whole program is only traced, which needs no compiling."""
    return is_about_tracing(recipe) or any("run" in piece.sections for piece in recipe)


def simpler(recipe: Recipe) -> Iterator[Recipe]:
    """The recipes that have one piece fewer, and whose kinds still fit."""
    for index in range(1, len(recipe) - 1):
        shorter = recipe[:index] + recipe[index + 1 :]
        kind = shorter[0].gives
        for piece in shorter[1:]:
            if kind not in piece.takes:
                break
            kind = piece.gives or kind
        else:
            yield shorter


class _Writer:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.definitions: dict[str, list[list[str]]] = {MAIN: [], LIBRARY: []}
        self.ending: list[str] = []

    def code(self, index: int, incoming: str, file: str) -> list[str]:
        """The statements of the pieces from `index` on. Their definitions are collected on the way."""
        if index == len(self.recipe):
            return []
        piece = self.recipe[index]
        outgoing = f"v{index}" if piece.mentions("b") else incoming
        prefixes = {"lib": "helpers." * (file == MAIN), "here": "helpers." * (file == LIBRARY)}
        names = {"a": incoming, "b": outgoing, "k": index, "shape": piece.shape, "dtype": piece.dtype}

        def expand(section: str, within: str) -> list[str]:
            lines = []
            for line in piece.sections[section]:
                indent, marker, rest = line.partition("$")
                if marker and not indent.strip() and rest in ("body", "return"):
                    body = self.code(index + 1, outgoing, within) + ["return out"] * (rest == "return")
                    lines += [indent + inner for inner in body]
                else:
                    lines.append(Template(line).substitute(prefixes | names))
            return lines

        for section, within in (("lib", LIBRARY), ("top", file)):
            if lines := expand(section, within):
                self.definitions[within].append(lines)
        self.ending += expand("end", MAIN)
        following = [] if piece.mentions("body", "return") else self.code(index + 1, outgoing, file)
        return expand("code", file) + following


def _file(blocks: list[list[str]]) -> str:
    text = "\n\n".join("\n".join(block) for block in blocks)
    used = set(re.findall(r"(?<![\w.])(\w+)[.(),]", text))
    return "".join(f"{line}\n" for name, line in IMPORTS.items() if name in used) + f"\n{text}\n"


def render(recipe: Recipe) -> Program:
    writer = _Writer(recipe)
    statements = ["x = jnp.arange(1.0, 5.0)", *writer.code(0, "", MAIN), *writer.ending]
    writer.definitions[MAIN].append(statements)
    return {name: _file(blocks) for name, blocks in writer.definitions.items() if blocks}


def write(program: Program, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in program.items():
        (folder / name).write_text(text, encoding="utf-8")
