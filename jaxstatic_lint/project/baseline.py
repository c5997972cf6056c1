"""Findings that a project has accepted for now. They are known by their line's text, not its number."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxstatic_lint.findings import Finding
from jaxstatic_lint.project.errors import UsageError
from jaxstatic_lint.project.results import Result
from jaxstatic_lint.project.settings import SettingsFinder
from jaxstatic_lint.project.text import decode, read_if_present, replace_file

VERSION = 1


class Accepted(NamedTuple):
    """`filename` is relative to the baseline's folder. `entry` only tells identical lines apart."""

    filename: str
    code: str
    source: str
    entry: str

    def key(self, *, exact: bool) -> tuple[str, ...]:
        parts = self.filename, self.code, "".join(self.source.split()), self.entry if exact else ""
        # File systems differ in how they spell an accent.
        return tuple(unicodedata.normalize("NFC", part) for part in parts)


class Baseline:
    def __init__(self, path: str, *, may_be_new: bool = False) -> None:
        """Raises `UsageError`, also if the file that is about to be written is something else."""
        self._path = path
        self._folder = os.path.realpath(os.path.dirname(os.path.abspath(path)))
        content = read_if_present(path)
        if content is None and os.path.exists(path):
            raise UsageError(f"{path}: the baseline is not a file that can be read")
        if content is None and not may_be_new:
            raise UsageError(f"{path}: no such baseline; create it with --write-baseline")
        self._accepted = [] if may_be_new and not content else _parse(path, content or b"")

    def subtract(self, result: Result) -> Result:
        """Each accepted finding hides one finding at most, so a copy of a faulty line is reported."""
        left = {index: self._describe(finding, result) for index, finding in enumerate(result.findings)}
        unused = self._accepted
        for exact in (True, False):
            stock: dict[tuple[str, ...], list[Accepted]] = {}
            for accepted in unused:
                stock.setdefault(accepted.key(exact=exact), []).append(accepted)
            for index, found in list(left.items()):
                if matches := stock.get(found.key(exact=exact)):
                    matches.pop()
                    del left[index]
            unused = [accepted for matches in stock.values() for accepted in matches]
        return result._replace(findings=tuple(result.findings[index] for index in left))

    def write(self, result: Result, settings: SettingsFinder) -> None:
        """Accept `result`. What is accepted for other files and other rules stays."""
        failed = {failure.filename for failure in result.failures}
        checked = {self._name(path): path for path in result.files if path not in failed}

        def is_out_of_scope(accepted: Accepted) -> bool:
            if path := checked.get(accepted.filename):
                return not settings.for_file(path).reports(accepted.code, path)
            return os.path.isfile(os.path.join(self._folder, accepted.filename))

        found = (self._describe(finding, result) for finding in result.findings)
        self._accepted = sorted([*filter(is_out_of_scope, self._accepted), *found])
        try:
            os.makedirs(self._folder, exist_ok=True)
            replace_file(os.path.realpath(self._path), _serialise(self._accepted))
        except OSError as error:
            raise UsageError(f"{self._path}: cannot write the baseline: {error.strerror}") from None

    def _name(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.relpath(os.path.join(os.path.realpath(folder), name), self._folder).replace(
            os.sep, "/"
        )

    def _describe(self, finding: Finding, result: Result) -> Accepted:
        source = re.split(r"\s#", result.lines.get(finding.span, ""), maxsplit=1)[0].strip()
        entry = finding.witness.entry.qualname if finding.witness else ""
        return Accepted(self._name(finding.span.filename), finding.code, source, entry)


class Baselines:
    """Gives each file its baseline: the one that is `named`, or else the one in its settings."""

    def __init__(
        self, settings: SettingsFinder, named: str | None = None, *, may_be_new: bool = False
    ) -> None:
        self._settings = settings
        self._may_be_new = may_be_new
        self._named = None if named is None else Baseline(named, may_be_new=may_be_new)

    def subtract(self, result: Result) -> Result:
        parts = (baseline.subtract(part) if baseline else part for baseline, part in self._split(result))
        left = {id(finding) for part in parts for finding in part.findings}
        return result._replace(findings=tuple(item for item in result.findings if id(item) in left))

    def write(self, result: Result) -> int:
        """Returns how many findings were accepted."""
        parts = [(baseline, part) for baseline, part in self._split(result) if baseline]
        if not parts:
            raise UsageError("--write-baseline needs --baseline FILE, or the `baseline` setting")
        for baseline, part in parts:
            baseline.write(part, self._settings)
        return sum(len(part.findings) for _, part in parts)

    def _split(self, result: Result) -> Iterator[tuple[Baseline | None, Result]]:
        if self._named:
            yield self._named, result
            return
        groups: dict[str | None, set[str]] = {}
        for path in (*result.files, *(finding.span.filename for finding in result.findings)):
            groups.setdefault(self._settings.for_file(path).baseline, set()).add(path)
        for name, files in groups.items():
            part = result._replace(
                findings=tuple(finding for finding in result.findings if finding.span.filename in files),
                files=tuple(path for path in result.files if path in files),
            )
            yield (Baseline(name, may_be_new=self._may_be_new) if name else None), part


def _serialise(accepted: Iterable[Accepted]) -> bytes:
    """One finding a line, for small diffs and easy merges."""
    rows = ",".join(f"\n  {json.dumps(item._asdict())}" for item in accepted)
    return f'{{"version": {VERSION}, "findings": [{rows}\n]}}\n'.encode()


def _parse(path: str, content: bytes) -> list[Accepted]:
    def invalid(reason: str) -> UsageError:
        return UsageError(f"{path}: not a valid baseline: {reason}")

    try:
        document = json.loads(decode(content))
    except (ValueError, RecursionError) as error:
        raise invalid(str(error)) from None
    if not isinstance(document, dict) or type(document.get("version")) is not int:
        raise invalid("it has no `version` number")
    if document["version"] != VERSION:
        raise UsageError(
            f"{path}: this release reads baselines of version {VERSION}, not {document['version']}"
        )
    if not isinstance(document.get("findings"), list):
        raise invalid("it has no `findings` list")
    for number, item in enumerate(document["findings"], 1):
        for field in Accepted._fields:
            if not isinstance(item, dict) or not isinstance(item.get(field), str):
                raise invalid(f"finding {number} has no `{field}` string")
    return [Accepted(*(item[field] for field in Accepted._fields)) for item in document["findings"]]
