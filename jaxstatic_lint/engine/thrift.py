"""Keeps one file's entry points from following the same costly calls over and over."""

from __future__ import annotations

import ast

#: A file's first costly calls are all followed, so a small program is followed in full.
FREE_CALLS = 8
#: A call that takes more steps than this is costly.
COSTLY_STEPS = 20

Callee = tuple[ast.AST, bool]


class Thrift:
    """Callees are told apart by their code, and by whether they run inside a trace."""

    __slots__ = ("_costly_runs", "_total")

    def __init__(self) -> None:
        self._total = 0
        self._costly_runs: dict[Callee, int] = {}

    def admits(self, callee: Callee, worth: int) -> bool:
        """`worth` is the number of costly runs that a call like this one deserves."""
        return self._total < FREE_CALLS or self._costly_runs.get(callee, 0) < worth

    def note(self, callee: Callee, steps: int) -> None:
        if steps > COSTLY_STEPS:
            self._costly_runs[callee] = self._costly_runs.get(callee, 0) + 1
            self._total += 1
