"""What the engine asks of the models, and the registry of modelled functions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.heap import Heap, Mutable
from jaxstatic_lint.engine.objects import Class, Function, Instance, Scope
from jaxstatic_lint.engine.values import Truth, Value

if TYPE_CHECKING:
    from jaxstatic_lint.engine.machine import Machine

Handler = Callable[["Machine", Args], Value]
HANDLERS: dict[str, Handler] = {}


def models(*names: str) -> Callable[[Handler], Handler]:
    """Register a function as the model of the library functions with these dotted names."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def under(prefixes: str, names: str) -> list[str]:
    """Each of the space-separated names, under each of the space-separated modules."""
    return [f"{prefix}.{name}" for prefix in prefixes.split() for name in names.split()]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Library(Protocol):
    def is_modelled(self, top_level_name: str) -> bool:
        """Whether a package is known through models even where its source is on disk."""

    def lookup(self, name: str) -> Value: ...

    def exports(self, module: str, name: str) -> bool:
        """Whether `from module import *` is known to bring `name`."""

    def call(self, vm: Machine, name: str, args: Args) -> Value: ...

    def is_none(self, name: str) -> Truth: ...

    def unknown_attribute(self, vm: Machine, name: str) -> Value: ...

    def unknown_method(self, vm: Machine, name: str, args: Args) -> Value: ...

    def initial_context(self) -> Any:
        """The context must be hashable through its `memo_key`."""

    def new_notes(self, heap: Heap) -> Any: ...

    def declared(self, vm: Machine, annotation: ast.expr | None, scope: Scope) -> Value:
        """A value about which only its annotation is known."""

    def refined(self, vm: Machine, value: Value, annotation: ast.expr, scope: Scope) -> Value:
        """A pytree of unknown structure, given the structure that its annotation declares."""

    def class_defined(self, vm: Machine, cls: Class, keywords: dict[str, Value]) -> None:
        """Give a new class the traits of its external bases."""

    def inherited(self, vm: Machine, receiver: Instance | Class, name: str, node: ast.AST) -> Value:
        """An attribute that no class in the source defines."""

    def state_read(self, vm: Machine, owner: Mutable, name: str, node: ast.AST) -> None:
        """Called, while `context.watches_reads`, for a global or an instance attribute."""

    def state_written(self, vm: Machine, owner: Mutable, name: str, value: Value, node: ast.AST) -> None: ...

    def recursed(self, vm: Machine, function: Function, args: Args) -> None:
        """A function keeps calling itself, and Python has had no chance to stop it."""

    def recalled(self, vm: Machine, result: Value, before: Args, now: Args) -> Value | None:
        """The array that a call gave for arguments like these, moved to the new ones if it can be."""
