"""`--fix` and `--diff`: fixes are applied in memory, round after round, until none is left."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from jaxstatic_lint.findings import Finding, Fix
from jaxstatic_lint.fixes import FileChange, apply_fixes
from jaxstatic_lint.project.results import Result

Check = Callable[[Mapping[str, bytes]], Result]

MAX_ROUNDS = 30


class Fixed(NamedTuple):
    """`result` is what checking gives after `changes`. `left_out` pairs a path with why it missed a fix.

    `groups` parts the changes so that no fix spans two groups.
    """

    result: Result
    changes: tuple[FileChange, ...]
    applied: int
    left_out: tuple[tuple[str, str], ...]
    groups: tuple[tuple[FileChange, ...], ...]


def fix_until_stable(first: Result, check: Check, stdin: Mapping[str, bytes], *, unsafe: bool) -> Fixed:
    """Only files that were checked are changed. Nothing is written."""
    names: dict[str, list[str]] = {}
    for path in first.files:
        names.setdefault(os.path.realpath(path), []).append(path)
    unsettled: set[str] = set()

    def obstacles(fix: Fix) -> list[tuple[str, str]]:
        found = []
        for path in (edit.span.filename for edit in fix.edits):
            if os.path.realpath(path) not in names:
                found.append((path, "a fix was left out because this file is not among those checked"))
            elif os.path.realpath(path) in unsettled:
                found.append((path, "its fixes were left out because they never come to an end"))
        return found

    def attempt() -> Fixed | None:
        result, applied = first, 0
        links: list[set[str]] = []
        contents = dict(stdin)
        changes: dict[str, FileChange] = {}
        for _ in range(MAX_ROUNDS):
            fixes = [item.fix for item in result.findings if item.fix]
            fixes = [fix for fix in fixes if unsafe or fix.applicability == "safe"]
            outcome = apply_fixes(
                [fix for fix in fixes if not obstacles(fix)],
                lambda path: contents[path] if path in contents else Path(path).read_bytes(),
            )
            if not outcome.changes:
                left_out = {*outcome.problems, *(item for fix in fixes for item in obstacles(fix))}
                ordered = tuple(changes[key] for key in sorted(changes))
                groups = _grouped(changes, links)
                return Fixed(result, ordered, applied, tuple(sorted(left_out)), groups)
            for change in outcome.changes:
                real = os.path.realpath(change.path)
                changes[real] = FileChange(change.path, changes.get(real, change).before, change.after)
                contents.update(dict.fromkeys([change.path, *names[real]], change.after))
            applied += len(outcome.applied)
            made = set(outcome.applied)
            links += [_files_of(finding) for finding in result.findings if finding.fix in made]
            result = check(contents)
        unsettled.update(os.path.realpath(change.path) for change in outcome.changes)
        return None

    while (fixed := attempt()) is None:
        pass
    return fixed


def _files_of(finding: Finding) -> set[str]:
    """Those on its trace count too: a fix there, in another round, may be the other half of the cure."""
    edits = finding.fix.edits if finding.fix else ()
    spans = [*(step.span for step in finding.trace), *(edit.span for edit in edits)]
    return set(map(os.path.realpath, {span.filename for span in spans}))


def _grouped(changes: dict[str, FileChange], links: list[set[str]]) -> tuple[tuple[FileChange, ...], ...]:
    """`changes` are keyed by real path."""
    group_of = {path: frozenset({path}) for path in changes}
    for link in links:
        paths = link & changes.keys()
        if len(paths) > 1:
            joined = frozenset().union(*(group_of[path] for path in paths))
            group_of.update(dict.fromkeys(joined, joined))
    groups = sorted(sorted(group) for group in set(group_of.values()))
    return tuple(tuple(changes[path] for path in group) for group in groups)
