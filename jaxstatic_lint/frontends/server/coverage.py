"""How much of a file the analysis saw, and the one request of our own, which asks for that."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jaxstatic_lint.findings import CoverageGap, TransformSite
from jaxstatic_lint.frontends.server.places import Places
from jaxstatic_lint.project.coverage import combined

REQUEST = "jaxstatic-lint/coverage"


def gaps_of(sites: Iterable[TransformSite]) -> list[CoverageGap]:
    """Nested sites share their gaps."""
    return list(dict.fromkeys(gap for site in sites for gap in site.gaps))


def not_checked(reason: str) -> dict[str, Any]:
    return {"skipped": reason, "sites": None, "followed": None, "gaps": []}


def to_answer(found: Iterable[TransformSite], places: Places) -> dict[str, Any]:
    sites = combined(found)
    return {
        "skipped": None,
        "sites": len(sites),
        "followed": sum(not site.gaps for site in sites),
        "gaps": [{"location": places.location(gap.span), "reason": gap.reason} for gap in gaps_of(sites)],
    }
