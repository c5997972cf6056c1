"""`--fix` and `--diff`: fixes are applied in memory, round after round, until none is left."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from jaxstatic_lint.findings import Fix
from jaxstatic_lint.fixes import FileChange, apply_fixes
from jaxstatic_lint.project.results import Result

Check = Callable[[Mapping[str, bytes]], Result]

MAX_ROUNDS = 30


class Fixed(NamedTuple):
    """`result` is what checking gives after `changes`. `left_out` pairs a path with why it missed a fix."""

    result: Result
    changes: tuple[FileChange, ...]
    applied: int
    left_out: tuple[tuple[str, str], ...]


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
                return Fixed(
                    result, tuple(changes[key] for key in sorted(changes)), applied, tuple(sorted(left_out))
                )
            for change in outcome.changes:
                real = os.path.realpath(change.path)
                changes[real] = FileChange(change.path, changes.get(real, change).before, change.after)
                contents.update(dict.fromkeys([change.path, *names[real]], change.after))
            applied += len(outcome.applied)
            result = check(contents)
        unsettled.update(os.path.realpath(change.path) for change in outcome.changes)
        return None

    while (fixed := attempt()) is None:
        pass
    return fixed
