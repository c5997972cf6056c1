"""The calls and loops that are running, and the ways to leave them."""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass, field
from typing import Protocol

from jaxstatic_lint.engine.values.arguments import Args
from jaxstatic_lint.engine.values.base import Value
from jaxstatic_lint.engine.values.heap import Writes
from jaxstatic_lint.engine.values.objects import Function, Scope
from jaxstatic_lint.engine.values.paths import Alternative, Site


class Contract(Protocol):
    """What the models make of the annotations of a function that is running."""

    def returned(self, value: Value, statement: ast.Return) -> Value:
        """Says what the caller gets."""

    def assigned(self, value: Value, statement: ast.AnnAssign) -> None: ...


class Frame:
    """One active call. `may_exit` says that Python has had a chance to end a recursion here."""

    __slots__ = (
        "alternative",
        "args",
        "call",
        "contract",
        "exits",
        "function",
        "has_guessed",
        "loops",
        "may_exit",
        "parent",
        "returns",
        "scope",
        "statement",
        "yields",
    )

    def __init__(
        self, scope: Scope, parent: Frame | None, call: Site | None, alternative: Alternative | None
    ) -> None:
        self.scope = scope
        self.parent = parent
        self.call = call
        self.alternative = alternative
        self.function: Function | None = None
        self.args: Args | None = None
        self.statement: ast.AST | None = None
        self.returns: list[tuple[Value, bool]] = []
        self.contract: Contract | None = None
        self.yields: list[Value] | None = None
        self.exits: list[Writes] = []
        self.loops: list[Loop] = []
        self.may_exit = False
        #: It is in, or has been left by, a branch whose test of a size or a counter was not decided.
        self.has_guessed = False


@dataclass(slots=True)
class Loop:
    """A loop being run. `breaks` and `continues` hold the local variables at each such jump.

    `is_open`: nothing is known of what it runs over, such as a data loader. `is_counted`: it is a `range`.
    """

    node: ast.AST
    born: int
    iteration: int = 0
    is_open: bool = False
    is_counted: bool = False
    length: float = math.inf
    breaks: list[dict[str, Value]] = field(default_factory=list)
    continues: list[dict[str, Value]] = field(default_factory=list)
    exits: list[Writes] = field(default_factory=list)


class Exit:
    """How a block ended, when it did not fall through."""


RETURN, JUMP = Exit(), Exit()
