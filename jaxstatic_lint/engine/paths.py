"""Where an event happened, and whether the path to it is known to be taken."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxstatic_lint.engine.objects import Function
    from jaxstatic_lint.syntax.source import Source


class Site:
    """A node in `function`, with the chain of calls that led there."""

    __slots__ = ("caller", "function", "node", "source", "statement")

    def __init__(
        self,
        source: Source,
        node: ast.AST,
        statement: ast.AST,
        caller: Site | None,
        function: Function | None,
    ) -> None:
        self.source = source
        self.node = node
        self.statement = statement
        self.caller = caller
        self.function = function

    def chain(self) -> Iterator[Site]:
        """This site, then its callers."""
        site: Site | None = self
        while site is not None:
            yield site
            site = site.caller

    def at(self, node: ast.AST) -> Site:
        return Site(self.source, node, self.statement, self.caller, self.function)


class Side:
    """One alternative of a branch chosen by a switch. What happens on it counts only if all of them fail."""

    __slots__ = ("alternatives", "failed", "forks", "parent")

    def __init__(self, parent: Side | None, alternatives: list[Side]) -> None:
        self.parent = parent
        self.alternatives = alternatives
        self.forks: list[list[Side]] = []
        self.failed = False

    @staticmethod
    def fork(parent: Side | None, count: int) -> list[Side]:
        sides: list[Side] = []
        sides += [Side(parent, sides) for _ in range(count)]
        if parent is not None:
            parent.forks.append(sides)
        return sides

    def fails(self) -> bool:
        return self.failed or any(all(side.fails() for side in fork) for fork in self.forks)

    def is_proved(self) -> bool:
        side: Side | None = self
        while side is not None:
            if not all(other is side or other.fails() for other in side.alternatives):
                return False
            side = side.parent
        return True


@dataclass(eq=False)
class Event:
    """Something that a rule may report. `raises` names the exceptions that it may cause."""

    site: Site
    raises: tuple[str, ...]
    side: Side | None = field(default=None, init=False)
    entry: Any = field(default=None, init=False)
    caught: bool = field(default=False, init=False)


class Raised(Exception):
    """The analysed program raises one of `names` on every path from here. Empty if its class is unknown."""

    def __init__(self, names: tuple[str, ...] = ()) -> None:
        self.names = names


ANY_EXCEPTION = "Exception"
_JAX_TYPE_ERROR = ("JAXTypeError", "TypeError")
_BASES = {
    "TracerBoolConversionError": ("ConcretizationTypeError", *_JAX_TYPE_ERROR),
    "ConcretizationTypeError": _JAX_TYPE_ERROR,
    "TracerIntegerConversionError": _JAX_TYPE_ERROR,
    "TracerArrayConversionError": _JAX_TYPE_ERROR,
    "UnexpectedTracerError": _JAX_TYPE_ERROR,
    "NonConcreteBooleanIndexError": ("JAXIndexError", "IndexError", "LookupError"),
    "IndexError": ("LookupError",),
    "KeyError": ("LookupError",),
    "RecursionError": ("RuntimeError",),
    "NotImplementedError": ("RuntimeError",),
}


def catches(handled: frozenset[str], raised: tuple[str, ...]) -> bool:
    if ANY_EXCEPTION in handled:
        return True
    return any(name in handled or not handled.isdisjoint(_BASES.get(name, ())) for name in raised)
