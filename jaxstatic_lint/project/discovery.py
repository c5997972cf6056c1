"""From the paths that the user named to the files to check."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from jaxstatic_lint.project.errors import UsageError
from jaxstatic_lint.project.git import ignored_paths
from jaxstatic_lint.project.patterns import Patterns, ancestors
from jaxstatic_lint.project.settings import SettingsFinder
from jaxstatic_lint.project.text import decode, read_if_present

SUFFIXES = (".py", ".ipynb")
SKIPPED_FOLDERS = frozenset(
    {
        *(".git", ".hg", ".svn", ".jj"),
        *(
            ".venv",
            "venv",
            ".tox",
            ".nox",
            ".eggs",
            ".pixi",
            "site-packages",
            "__pypackages__",
            "node_modules",
        ),
        *(
            "__pycache__",
            ".ipynb_checkpoints",
            ".virtual_documents",
            ".mypy_cache",
            ".ruff_cache",
            "__MACOSX",
        ),
    }
)
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})


class Discovery(NamedTuple):
    """Absolute, sorted `files`, and the reason for each folder that could not be listed."""

    files: list[str]
    unlisted: dict[str, str]


class _Ignores(NamedTuple):
    """What git says is ignored; where it has no say, the patterns of the ignore files, nearest first."""

    by_git: frozenset[str] | None
    patterns: list[Patterns]

    @classmethod
    def starting_at(cls, folder: str) -> _Ignores:
        by_git = ignored_paths(folder)
        return cls(by_git, _inherited_ignores(folder) if by_git is None else [])

    def with_files_in(self, folder: str) -> _Ignores:
        return self if self.by_git is not None else _Ignores(None, _ignores_in(folder) + self.patterns)

    def cover(self, path: str, is_folder: bool) -> bool:
        return _is_ignored(path, is_folder, self.patterns) if self.by_git is None else path in self.by_git


def discover(paths: Iterable[str | os.PathLike[str]], settings: SettingsFinder | None = None) -> Discovery:
    """A named path is taken whatever its suffix and even if git ignores it; `exclude` always applies."""
    settings = settings or SettingsFinder()
    files: set[str] = set()
    unlisted: dict[str, str] = {}
    for named in paths:
        path = os.path.abspath(named)
        if not os.fspath(named) or not os.path.lexists(path):
            raise UsageError(f"{os.fspath(named)}: no such file or folder")
        if os.path.isdir(path):
            files.update(_walk(path, settings, unlisted))
        elif not settings.excludes(path):
            files.add(path)
    return Discovery(sorted(files), unlisted)


def _walk(top: str, settings: SettingsFinder, unlisted: dict[str, str]) -> Iterable[str]:
    pending = [(top, _Ignores.starting_at(top))]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            unlisted[folder] = error.strerror or str(error)
            continue
        if folder != top and not ENVIRONMENT_MARKERS.isdisjoint(entries):
            continue
        if ".git" in entries and folder != top:
            ignores = _Ignores.starting_at(folder)
        if ".git" in entries or ".gitignore" in entries:
            ignores = ignores.with_files_in(folder)
        here = settings.for_folder(folder)
        for name, entry in entries.items():
            # Links to folders are not followed, as in git: so no loops, and no file twice.
            is_folder = entry.is_dir(follow_symlinks=False)
            if not (name not in SKIPPED_FOLDERS if is_folder else _is_source(entry)):
                continue
            if ignores.cover(entry.path, is_folder) or here.excludes(entry.path, is_folder=is_folder):
                continue
            if is_folder:
                pending.append((entry.path, ignores))
            else:
                yield entry.path


def _is_source(entry: os.DirEntry[str]) -> bool:
    # Emacs names its lock links `.#NAME`, and macOS its metadata files `._NAME`.
    if not entry.name.endswith(SUFFIXES) or entry.name.startswith((".#", "._")):
        return False
    # A broken link stays in, to be reported. Pipes and devices would block a reader.
    if entry.is_symlink():
        return os.path.isfile(entry.path) or not os.path.exists(entry.path)
    return entry.is_file()


def _is_ignored(path: str, is_folder: bool, ignores: list[Patterns]) -> bool:
    verdicts = (patterns.verdict(path, is_folder=is_folder) for patterns in ignores)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _ignores_in(folder: str) -> list[Patterns]:
    found = []
    for name in (".gitignore", os.path.join(".git", "info", "exclude")):
        lines = decode(read_if_present(os.path.join(folder, name)) or b"", "replace").split("\n")
        if lines := [line for line in lines if line.strip() and not line.startswith("#")]:
            found.append(Patterns(folder, lines))
    return found


def _inherited_ignores(top: str) -> list[Patterns]:
    """The ignore files above `top`, nearest first, up to the root of its repository or else its project."""
    folders = list(ancestors(top))
    roots = (
        depth
        for marker in (".git", "pyproject.toml")
        for depth, folder in enumerate(folders)
        if os.path.lexists(os.path.join(folder, marker))
    )
    ignores: list[Patterns] = []
    for depth in range(next(roots, 0), 0, -1):
        ignores = _ignores_in(folders[depth]) + ignores
        if _is_ignored(folders[depth - 1], True, ignores):
            return []
    return ignores
