"""What several runs, or several files' runs, together say of each transform site."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from jaxstatic_lint.findings import Span, TransformSite

MAX_GAPS = 20


def place_of(span: Span) -> tuple[str, int, int, int]:
    return span.filename, span.cell or 0, span.start.row, span.start.column


def combined(sites: Iterable[TransformSite]) -> tuple[TransformSite, ...]:
    """One for each place and function, in order. A real run overrules made-up calls, which know less."""
    groups: dict[tuple[object, ...], list[TransformSite]] = {}
    for site in sites:
        groups.setdefault((place_of(site.span), site.transform, site.function), []).append(site)
    return tuple(_together(groups[key]) for key in sorted(groups))


def _together(runs: list[TransformSite]) -> TransformSite:
    runs = [run for run in runs if run.is_run] or runs
    gaps = {(place_of(gap.span), gap.reason): gap for run in runs for gap in run.gaps}
    return replace(runs[0], gaps=tuple(gaps[key] for key in sorted(gaps)[:MAX_GAPS]))
