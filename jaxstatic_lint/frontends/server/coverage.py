"""How much of a file the analysis saw, and the one request of our own, which asks for that."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from jaxstatic_lint.findings import Position, Span
from jaxstatic_lint.frontends.server.places import Places

REQUEST = "jaxstatic-lint/coverage"
_NOTE = re.compile(r"(.+):(\d+): (.+)")


class Gap(NamedTuple):
    span: Span
    reason: str


class Coverage(NamedTuple):
    """`skipped` says why the file was not analysed.

    `sites` counts its transform sites, and `followed` those without a gap. None means not counted.
    """

    skipped: str | None = None
    sites: int | None = None
    followed: int | None = None
    gaps: tuple[Gap, ...] = ()


def from_notes(notes: Iterable[str]) -> Coverage:
    gaps = []
    for match in filter(None, map(_NOTE.fullmatch, notes)):
        start = Position(int(match[2]), 1)
        gaps.append(Gap(Span(match[1], start, start), match[3]))
    return Coverage(gaps=tuple(gaps))


def to_answer(coverage: Coverage, places: Places) -> dict[str, Any]:
    gaps = [{"location": places.location(gap.span), "reason": gap.reason} for gap in coverage.gaps]
    return coverage._asdict() | {"gaps": gaps}
