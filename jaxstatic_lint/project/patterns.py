"""Path patterns in the syntax of `.gitignore`, relative to a folder."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator


def ancestors(folder: str) -> Iterator[str]:
    """`folder`, then each folder above it."""
    while True:
        yield folder
        folder, below = os.path.dirname(folder), folder
        if folder == below:
            return


def is_valid_pattern(pattern: str) -> bool:
    import re

    try:
        Patterns("", [pattern])
    except (ValueError, re.error):
        return False
    return True


class Patterns:
    def __init__(self, folder: str, patterns: Iterable[str]) -> None:
        from pathspec import GitIgnoreSpec

        self._prefix = os.path.join(folder, "")
        self._spec = GitIgnoreSpec.from_lines(patterns)

    def verdict(self, path: str, *, is_folder: bool = False) -> bool | None:
        """True if a pattern matches, False if a `!` pattern takes that back, None if none applies."""
        relative = path.removeprefix(self._prefix)
        if relative == path:
            # Outside the folder a path starts with `..`, so that only unanchored patterns match.
            with contextlib.suppress(ValueError):
                relative = os.path.relpath(path, self._prefix)
        return self._spec.check_file(relative + "/" if is_folder else relative).include
