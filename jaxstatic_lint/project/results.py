"""What checking gives, for one file and for many."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from jaxstatic_lint.findings import Fact, Finding, Span, TransformSite


class FileResult(NamedTuple):
    """`lines` holds the first source line of each finding's `span` and `last_step`.

    The other fields are those of `analysis.Report`.
    """

    findings: tuple[Finding, ...]
    lines: dict[Span, str]
    dependencies: dict[str, str]
    notes: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    sites: tuple[TransformSite, ...] = ()


class Failure(NamedTuple):
    """A file that was not checked because of a fault of ours. `details` is the traceback, if there is one."""

    filename: str
    reason: str
    details: str = ""


class Result(NamedTuple):
    """`files` were checked, but for those in `failures`. `notes` say where the analysis gave up."""

    findings: tuple[Finding, ...]
    files: tuple[str, ...]
    failures: tuple[Failure, ...]
    notes: tuple[str, ...]
    lines: Mapping[Span, str]
