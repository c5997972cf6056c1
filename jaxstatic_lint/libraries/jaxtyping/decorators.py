"""Decorators that check annotations as the program runs."""

from __future__ import annotations

from jaxstatic_lint.engine import HANDLERS, transparent_decorator

HANDLERS.update(
    dict.fromkeys(("jaxtyping.jaxtyped", "beartype.beartype", "typeguard.typechecked"), transparent_decorator)
)
