"""Python's own part in keeping the user's files safe. `protection.py` in the parent decides how much."""

from __future__ import annotations

from typing import Any

from ..journal import Journal
from .diversion import divert, move_across_overlays
from .guard import guard
from .shadow import Shadow


def protect(plan: dict[str, Any], journal: Journal) -> None:
    if plan["guards"]:
        guard(plan["scratch"], journal)
    if plan["diverts"]:
        divert(Shadow(plan["scratch"]))
    else:
        move_across_overlays()
