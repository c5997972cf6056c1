"""What is known of each file, what is out of date, and what each open document should show."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from jaxstatic_lint.findings import Fact, Finding, Span, TransformSite
from jaxstatic_lint.frontends.server.checker import Outcome
from jaxstatic_lint.frontends.server.documents import Document
from jaxstatic_lint.project.coverage import combined


class Problem(NamedTuple):
    """A place to underline: a file's own finding, or the mirror of other files' findings that end there."""

    span: Span
    findings: tuple[Finding, ...]

    @property
    def is_mirror(self) -> bool:
        return self.span != self.findings[0].span


class Index:
    """A stale outcome is kept to steer the work, but never shown: its rows may have moved."""

    def __init__(self) -> None:
        self.documents: dict[str, Document] = {}
        self.outcomes: dict[str, Outcome] = {}
        self._workspace: set[str] = set()
        self._is_listed = False
        # These two are ordered by urgency, the most urgent last, as `documents` is.
        self._stale: dict[str, None] = {}
        self._touched: dict[str, None] = {}
        self._needed_by: dict[str, list[str]] = {}

    def set_workspace(self, files: list[str]) -> None:
        self._workspace, self._is_listed = set(files), True
        self._stale = (
            dict.fromkeys(path for path in reversed(files) if path not in self.outcomes) | self._stale
        )
        self._forget_strays()

    def update(self, edits: Mapping[str, Document | None], outdated: Iterable[str]) -> None:
        """Takes in opened, edited and closed (None) documents, and the files whose outcomes are outdated."""
        opened = {path for path, document in edits.items() if document and path not in self.documents}
        for path, document in edits.items():
            self.documents.pop(path, None)
            if document:
                self.documents[path] = document
                self._touched[path] = None
        # Facts in a file were not kept while it was closed.
        callers = [path for path, outcome in self.outcomes.items() if not opened.isdisjoint(outcome.reached)]
        for path in sorted({*outdated, *callers, *opened}, key=self._reaches_a_document):
            self._stale.pop(path, None)
            self._stale[path] = None
            self._touch(path)
        self._forget_strays()
        # Waiting for one caller of each mirror keeps it from blinking. Waiting for all could take long.
        self._needed_by = {
            path: [
                path,
                *{finding.last_step: finding.span.filename for finding in self._faults(path)}.values(),
            ]
            for path in self.documents
        }

    def store(self, path: str, outcome: Outcome) -> None:
        self._stale.pop(path, None)
        self.outcomes[path] = outcome
        self._touch(path)

    def touch_documents(self) -> None:
        self._touched.update(dict.fromkeys(self.documents))

    def next_needed(self) -> str | None:
        """A stale file that an open document is waiting for."""
        needed = (path for paths in reversed(self._needed_by.values()) for path in paths)
        return next((path for path in needed if path in self._stale), None)

    def next_stale(self) -> str | None:
        """An open file's known callers come first, then its neighbours, among which its scripts may be."""
        folders = [os.path.dirname(path) + os.sep for path in self.documents]

        def urgency(path: str) -> tuple[bool, bool]:
            above = os.path.dirname(path) + os.sep
            return self._reaches_a_document(path), any(folder.startswith(above) for folder in folders)

        return max(reversed(self._stale), key=urgency, default=None)

    def is_complete(self) -> bool:
        return self._is_listed and not self._stale

    def is_ready(self, path: str) -> bool:
        return not any(needed in self._stale for needed in self._needed_by.get(path, ()))

    def knows_callers(self, path: str) -> bool:
        """Whether its callers are up to date, and a script is among them unless there is none."""
        callers = self._callers(path)
        if path not in self.outcomes or any(caller in self._stale for caller in callers):
            return path not in self.documents
        return self.is_complete() or any(fact.is_run and origin != path for fact, origin in self.facts(path))

    def take_changed(self) -> list[Document]:
        """The documents that are ready, and may have something new to show since they were last taken."""
        ready = [path for path in self._touched if self.is_ready(path)]
        for path in ready:
            del self._touched[path]
        return [self.documents[path] for path in ready if path in self.documents]

    def problems(self, path: str) -> list[Problem]:
        """`path` is open and ready."""
        own = self.outcomes[path]
        mirrors: dict[tuple[str, Span], list[Finding]] = {}
        for finding in self._faults(path):
            if finding.code in own.codes and finding.span.filename not in self._stale:
                mirrors.setdefault((finding.code, finding.last_step), []).append(finding)
        for finding in own.findings:
            mirrors.pop((finding.code, finding.span), None)
        return [
            *(Problem(finding.span, (finding,)) for finding in own.findings),
            *(Problem(span, tuple(findings)) for (_, span), findings in mirrors.items()),
        ]

    def facts(self, path: str) -> Iterator[tuple[Fact, str]]:
        """The facts in an open file, each with the file whose entry point gave it."""
        for origin in (path, *self._callers(path)):
            if origin not in self._stale:
                yield from ((fact, origin) for fact in self.outcomes[origin].facts.get(path, ()))

    def sites(self, path: str) -> tuple[TransformSite, ...]:
        """Those of every file whose runs reach an open one. A script's run overrules made-up calls."""
        origins = (origin for origin in (path, *self._callers(path)) if origin not in self._stale)
        return combined(site for origin in origins for site in self.outcomes[origin].sites)

    def mistakes(self) -> dict[str, str]:
        """For each thing that is wrong with the open documents' settings, one document that it stops."""
        outcomes = ((path, self.outcomes.get(path)) for path in self.documents)
        return {outcome.mistake: path for path, outcome in outcomes if outcome and outcome.mistake}

    def _callers(self, path: str) -> list[str]:
        return sorted(
            name for name, outcome in self.outcomes.items() if path in outcome.reached and name != path
        )

    def _faults(self, path: str) -> list[Finding]:
        """Other files' findings whose last step is in `path`."""
        findings = (finding for caller in self._callers(path) for finding in self.outcomes[caller].findings)
        return [finding for finding in findings if finding.last_step.filename == path]

    def _reaches_a_document(self, path: str) -> bool:
        return path in self.outcomes and not self.outcomes[path].reached.isdisjoint(self.documents)

    def _touch(self, path: str) -> None:
        reached = self.outcomes[path].reached if path in self.outcomes else ()
        self._touched.update((name, None) for name in self.documents if name == path or name in reached)

    def _forget_strays(self) -> None:
        for path in {*self.outcomes, *self._stale}.difference(self._workspace, self.documents):
            self._touch(path)
            self.outcomes.pop(path, None)
            self._stale.pop(path, None)
