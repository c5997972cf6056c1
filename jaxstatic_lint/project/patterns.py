"""Path patterns in the syntax of `.gitignore`, relative to a folder."""

from __future__ import annotations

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
        if not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :]
        return self._spec.check_file(relative + "/" if is_folder else relative).include
