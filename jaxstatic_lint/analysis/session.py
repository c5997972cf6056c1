"""From the analyser's report to one file's final findings."""

from __future__ import annotations

import ast
import os
from dataclasses import replace

from jaxstatic_lint.analysis.analyser import Analyser, Options
from jaxstatic_lint.findings import Finding, Span
from jaxstatic_lint.project.results import FileResult
from jaxstatic_lint.project.selection import UNREADABLE
from jaxstatic_lint.project.settings import SettingsFinder
from jaxstatic_lint.project.text import read_if_present
from jaxstatic_lint.syntax.limits import MAX_NOTEBOOK_SIZE
from jaxstatic_lint.syntax.noqa import is_suppressed
from jaxstatic_lint.syntax.source import Source, UnreadableError, read_source_text


class Session:
    """Checks one file after another and keeps what it has parsed. Paths are absolute. Not thread-safe."""

    def __init__(self, settings: SettingsFinder | None = None, *, record_facts: bool = False) -> None:
        self.settings = settings or SettingsFinder()
        self._record_facts = record_facts
        self._analysers: dict[Options, Analyser] = {}
        self._contents: dict[str, bytes | str] = {}

    def set_content(self, path: str, content: bytes | str | None) -> None:
        """Read `path` from `content` (stdin, an unsaved buffer), or with None from disk again."""
        if content is None:
            self._contents.pop(path, None)
        else:
            self._contents[path] = content
        for analyser in self._analysers.values():
            analyser.set_content(path, content)

    def offer_tree(self, path: str, text: str, tree: ast.Module) -> None:
        """Spare parsing `path`, if `text` is what it holds."""
        self._analyser(path).offer_tree(text, tree)

    def refresh(self) -> None:
        """Forget whatever has changed on disk, settings included."""
        self.settings.forget()
        for analyser in self._analysers.values():
            analyser.refresh()

    def source(self, path: str) -> Source:
        """Raises `UnreadableError`."""
        return self._analyser(path).source(path)

    def check(self, path: str, *, fixes: bool = True) -> FileResult:
        """The findings that the user sees. Raises `UsageError` if the file's settings are wrong."""
        settings = self.settings.for_file(path)
        if settings.excludes(path):
            return FileResult((), {}, {})
        result = self.check_every_rule(path, fixes=fixes)
        return result._replace(findings=settings.reported(result.findings))

    def check_every_rule(self, path: str, *, fixes: bool = True) -> FileResult:
        """The findings that `noqa` leaves, whichever rules are selected."""
        result = self.analyse(path)
        findings = [
            finding
            for finding in result.findings
            if not any(self.is_silenced(finding, span) for span in {finding.span, finding.last_step})
        ]
        return result._replace(findings=tuple(map(self._with_fix, findings) if fixes else findings))

    def analyse(self, path: str) -> FileResult:
        """Every finding, without fixes."""
        try:
            report = self._analyser(path).analyse(path)
        except Exception:
            # An analyser that stopped half way must not colour the next file's result.
            self._analysers.clear()
            raise
        lines = {
            span: self._line(finding, span)
            for finding in report.findings
            for span in (finding.span, finding.last_step)
        }
        return FileResult(
            report.findings, lines, report.dependencies, report.notes, report.facts, report.sites
        )

    def is_silenced(self, finding: Finding, span: Span) -> bool:
        """Whether a `noqa` comment at `span`, one of the finding's places, covers its code."""
        return finding.code != UNREADABLE and is_suppressed(
            self._source_at(finding, span), span, finding.code
        )

    def _source_at(self, finding: Finding, span: Span) -> Source:
        return self._analyser(finding.span.filename).source(span.filename)

    def _with_fix(self, finding: Finding) -> Finding:
        if not finding.repairs:
            return finding
        from jaxstatic_lint.fixes import plan_fix

        return replace(finding, fix=plan_fix(finding, self._analyser(finding.span.filename).source))

    def _line(self, finding: Finding, span: Span) -> str:
        if finding.code != UNREADABLE:
            return self._source_at(finding, span).line(span)
        try:
            if (content := self._contents.get(span.filename)) is None:
                content = read_if_present(span.filename, limit=MAX_NOTEBOOK_SIZE) or b""
            return read_source_text(span.filename, content).line(span)
        except UnreadableError:
            return ""

    def _analyser(self, path: str) -> Analyser:
        settings = self.settings.for_file(path)
        environment = self.settings.environment(os.path.dirname(path))
        options = Options(settings.source_roots, settings.jit_wrappers, environment)
        if options not in self._analysers:
            analyser = self._analysers[options] = Analyser(options, record_facts=self._record_facts)
            for known, content in self._contents.items():
                analyser.set_content(known, content)
        return self._analysers[options]
