"""Path patterns in the syntax of `.gitignore`, relative to a folder.

`pathspec` is not used: it differs from git where a `!` pattern names a folder, and importing it would
be a large part of a warm run.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jaxstatic_lint.project.globs import compile_glob, split_glob


def ancestors(folder: str) -> Iterator[str]:
    """`folder`, then each folder above it."""
    while True:
        yield folder
        folder, below = os.path.dirname(folder), folder
        if folder == below:
            return


class _Pattern(NamedTuple):
    #: None stands for `**`, any number of folders.
    globs: tuple[re.Pattern[str] | None, ...]
    is_anchored: bool
    is_negated: bool
    needs_folder: bool

    def matches(self, names: Sequence[str], is_folder: bool) -> bool:
        last = self.globs[-1]
        if (self.needs_folder and not is_folder) or (last and not last.fullmatch(names[-1])):
            return False
        if not self.is_anchored:
            return True
        matched = {0}
        for glob in self.globs:
            if glob is None:
                matched = set(range(min(matched, default=len(names)), len(names)))
            else:
                matched = {at + 1 for at in matched if at < len(names) and glob.fullmatch(names[at])}
        return len(names) in matched and names[0] != os.pardir


def _parse(line: str) -> _Pattern:
    text = re.sub(r"(?<!\\) +$", "", line.removeprefix("!"))
    body = text.removesuffix("/")
    parts = split_glob(body.removeprefix("/"))
    globs = [None if len(part) > 1 and not part.strip("*") else compile_glob(part) for part in parts]
    if "/" in body and globs[-1] is None:
        globs.append(compile_glob("*"))
    return _Pattern(tuple(globs), "/" in body, line.startswith("!"), text.endswith("/"))


class Patterns:
    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self._prefix = os.path.join(folder, "")
        self._last_first = [_parse(line) for line in lines][::-1]

    def verdict(self, path: str, *, is_folder: bool = False) -> bool | None:
        """True if a pattern matches `path` itself, False if a `!` pattern does, and otherwise None."""
        return self._verdict(self._names(path), is_folder)

    def cover(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether `path` matches, or a folder that it is in."""
        names = self._names(path)
        return any(
            self._verdict(names[:length], is_folder or length < len(names))
            for length in range(names.count(os.pardir) + 1, len(names) + 1)
        )

    def _verdict(self, names: Sequence[str], is_folder: bool) -> bool | None:
        matching = (pattern for pattern in self._last_first if pattern.matches(names, is_folder))
        return next((not pattern.is_negated for pattern in matching), None)

    def _names(self, path: str) -> list[str]:
        if path.startswith(self._prefix):
            return path.removeprefix(self._prefix).split(os.sep)
        with contextlib.suppress(ValueError):  # On another drive.
            path = os.path.relpath(path, self._prefix)
        return path.split(os.sep)
