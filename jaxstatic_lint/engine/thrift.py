"""Keeps one file's entry points from following the same costly calls over and over."""

from __future__ import annotations

import ast

#: A file's first steps are spent freely, so a small program is always followed in full.
FREE_STEPS = 600
#: A call that takes more steps than this is costly.
COSTLY_STEPS = 40

Callee = tuple[ast.AST, bool]


class Thrift:
    """Callees are told apart by their code, and by whether they run inside a trace."""

    __slots__ = ("_costly_runs", "spent")

    def __init__(self) -> None:
        self.spent = 0
        self._costly_runs: dict[Callee, int] = {}

    def admits(self, callee: Callee, is_near: bool) -> bool:
        """A callee that `is_near` the entry point is the likeliest to get telling arguments."""
        return self.spent < FREE_STEPS or self._costly_runs.get(callee, 0) < (3 if is_near else 1)

    def note(self, callee: Callee, steps: int) -> None:
        if steps > COSTLY_STEPS:
            self._costly_runs[callee] = self._costly_runs.get(callee, 0) + 1
            self.spent += COSTLY_STEPS
