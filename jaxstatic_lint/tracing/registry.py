"""What a library registers besides the models of its functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from jaxstatic_lint.engine import Args, Value
from jaxstatic_lint.tracing.context import Machine

#: Other spellings of a module or a function, each with the one that the models use.
ALIASES: dict[str, str] = {}

#: Library objects that are not functions or classes, by dotted name. They keep no state of their own.
OBJECTS: dict[str, Value] = {}

#: It returns None for a name that it does not know.
Fallback = Callable[[Machine, str, Args], Value | None]
FALLBACKS: dict[str, Fallback] = {}
F = TypeVar("F", bound=Fallback)


def answers_for(*packages: str) -> Callable[[F], F]:
    """Register a function as the model of whatever in these packages has none of its own."""

    def register(fallback: F) -> F:
        FALLBACKS.update(dict.fromkeys(packages, fallback))
        return fallback

    return register
