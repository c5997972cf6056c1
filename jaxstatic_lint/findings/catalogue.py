"""The list of rules, read from the heads of their pages so that front ends start without the engine.

A page opens with `# CODE name (severity)`, and its next paragraph is `Reports that SUMMARY.`
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from jaxstatic_lint.findings import Severity

_HEAD = re.compile(r"# (JXS\d{3}) ([a-z-]+) \((error|warning)\)\n\nReports that (.+)\.\n")


class RuleInfo(NamedTuple):
    code: str
    name: str
    severity: Severity
    summary: str
    path: Path
    on_by_default: bool = True

    def page(self) -> str:
        return self.path.read_text(encoding="utf-8")


def _described_by(page: Path) -> RuleInfo:
    head = _HEAD.match(page.read_text(encoding="utf-8"))
    if head is None:
        raise ValueError(f"{page} must open with `# CODE name (severity)` and `Reports that SUMMARY.`")
    return RuleInfo(head[1], head[2], "error" if head[3] == "error" else "warning", head[4], page)


_PAGES = (Path(__file__).resolve().parent.parent / "rules").glob("*/*.md")
RULES: dict[str, RuleInfo] = {rule.code: rule for rule in sorted(map(_described_by, _PAGES))}
