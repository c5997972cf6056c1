"""The concise format: one line for each finding."""

from __future__ import annotations

from collections.abc import Iterable

from jaxstatic_lint.findings import Finding
from jaxstatic_lint.frontends.terminal import paint, place, printable


def render(findings: Iterable[Finding], colour: bool) -> str:
    return "".join(
        f"{paint(place(finding.span), 'bold', colour)}: "
        f"{paint(f'{finding.code} {finding.severity}:', finding.severity, colour)} {one_line(finding)}\n"
        for finding in findings
    )


def one_line(finding: Finding) -> str:
    """The message, and where the fault is if that is not where the finding is."""
    elsewhere = "" if finding.last_step == finding.span else f" (at {place(finding.last_step)})"
    return printable(finding.message) + elsewhere
