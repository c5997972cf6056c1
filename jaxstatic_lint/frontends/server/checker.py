"""The server's use of the session. One thread at a time may call it."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from jaxstatic_lint.analysis.session import Session
from jaxstatic_lint.findings import Fact, Finding, Position, Span
from jaxstatic_lint.findings.catalogue import RULES
from jaxstatic_lint.project.errors import UsageError
from jaxstatic_lint.project.files import PRESENT, digest, fingerprint
from jaxstatic_lint.project.patterns import ancestors
from jaxstatic_lint.project.selection import UNREADABLE

_log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """What checking one file gave. `codes` are the rules that its settings allow in it.

    A whole workspace's facts would fill the memory, so `facts` has only those in open files, by path.
    `reached` names every file that had a fact or a fault.
    """

    findings: tuple[Finding, ...]
    dependencies: dict[str, str]
    codes: frozenset[str]
    facts: dict[str, list[Fact]]
    reached: frozenset[str]


class Checker:
    def __init__(self) -> None:
        self._session = Session(record_facts=True)
        self._digests: dict[str, str] = {}

    def set_contents(self, contents: Mapping[str, str | None]) -> None:
        """None means that the file has been closed."""
        for path, content in contents.items():
            self._session.set_content(path, content)
            if content is None:
                self._digests.pop(path, None)
            else:
                self._digests[path] = digest(content)

    def outdated(self, outcomes: Mapping[str, Outcome], among: Iterable[str] | None) -> list[str]:
        """The files whose outcomes rest on something that has changed. Without `among`, looks at the disk."""
        if among is None:
            self._session.refresh()
            recorded = {item for outcome in outcomes.values() for item in outcome.dependencies.items()}
        else:
            recorded = {
                (path, outcome.dependencies[path])
                for path in among
                for outcome in outcomes.values()
                if path in outcome.dependencies
            }
        changed = {(path, old) for path, old in recorded if self._fingerprint(path, old) != old}
        return [
            path for path, outcome in outcomes.items() if not outcome.dependencies.items().isdisjoint(changed)
        ]

    def check(self, path: str) -> Outcome:
        """Never raises: trouble becomes the file's one finding."""
        candidates = [os.path.join(folder, "pyproject.toml") for folder in ancestors(os.path.dirname(path))]
        watched = {name: self._fingerprint(name) for name in (path, *candidates)}
        try:
            return self._check(path, watched)
        except UsageError as error:
            cause = str(error)
        except Exception as error:
            _log.exception("internal fault in %s", path)
            cause = f"internal fault: {error!r}"
        rule, start = RULES[UNREADABLE], Position(1, 1)
        span = Span(path, start, start)
        finding = Finding(rule.code, rule.name, rule.severity, f"not checked: {cause}", "", span)
        return Outcome((finding,), watched, frozenset(), {}, frozenset())

    def _check(self, path: str, watched: dict[str, str]) -> Outcome:
        # The settings must be no older than the fingerprints that were just taken of them.
        self._session.settings.forget()
        settings = self._session.settings.for_file(path)
        result = self._session.check(path, fixes=False)
        facts: dict[str, list[Fact]] = {}
        for fact in result.facts:
            facts.setdefault(fact.span.filename, []).append(fact)
        codes = () if settings.excludes(path) else (code for code in RULES if settings.reports(code, path))
        # The analyser's fingerprints are of what it really read, but `PRESENT` says less than ours.
        read = {name: mark for name, mark in result.dependencies.items() if mark != PRESENT}
        return Outcome(
            result.findings,
            result.dependencies | watched | read,
            frozenset(codes),
            {name: found for name, found in facts.items() if name in self._digests},
            frozenset(facts).union(finding.last_step.filename for finding in result.findings),
        )

    def _fingerprint(self, path: str, like: str = "") -> str:
        if path in self._digests:
            return PRESENT if like == PRESENT else self._digests[path]
        return fingerprint(path, like)
