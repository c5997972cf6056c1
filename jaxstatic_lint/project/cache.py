"""Results of earlier runs. Nothing in here is trusted or needed: any trouble is a miss.

There is one cache file for each folder of sources: a checksum line, then JSON. The checksum is keyed
by our own code, so it also rejects what another version wrote.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Mapping
from functools import cache
from importlib.machinery import PathFinder
from typing import Any

from jaxstatic_lint.project import codec
from jaxstatic_lint.project.files import PRESENT, digest, fingerprint
from jaxstatic_lint.project.results import FileResult
from jaxstatic_lint.project.settings import SettingsFinder
from jaxstatic_lint.project.text import read_if_present, replace_file

SUFFIX = ".jxs-cache"
DAY = 24 * 60 * 60
KEPT_DAYS = 30


def default_cache_dir() -> str:
    """The user's own cache folder: one inside the project could arrive forged with a checkout."""
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return os.path.join(base or os.path.expanduser(usual), "jaxstatic-lint")


@cache
def _installation() -> str:
    """Changes with our version, with any edit to our code or data, and with the parsers."""
    parts = [sys.version]
    for folder, subfolders, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__", "frontends", "verify", "pages"})
        parts += [name + fingerprint(os.path.join(folder, name)) for name in sorted(names)]
    libcst = PathFinder.find_spec("libcst")
    if libcst and libcst.origin:
        parts.append(fingerprint(os.path.join(os.path.dirname(libcst.origin), "_version.py")))
    return digest("\n".join(parts))


class _Shard:
    """The entries of one folder. They share one table of dependencies, and refer to its rows."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.table: list[tuple[str, str]] = []
        self.entries: dict[str, Any] = {}
        self.added: dict[str, FileResult] = {}
        checksum, _, body = (read_if_present(path) or b"").partition(b"\n")
        if checksum == self._checksum(body):
            self.table, self.entries = json.loads(body)

    def _checksum(self, body: bytes) -> bytes:
        return digest(f"{_installation()} {os.path.basename(self.path)} {digest(body)}").encode()

    def result(self, name: str) -> FileResult:
        rows, found = self.entries[name]
        findings, lines, notes = codec.decode(found)
        return FileResult(findings, dict(lines), dict(self.table[row] for row in rows), notes)

    def save(self) -> None:
        kept = {name: self.result(name) for name in self.entries if os.path.exists(name)}
        rows: dict[tuple[str, str], int] = {}
        entries = {
            name: (
                [rows.setdefault(pair, len(rows)) for pair in result.dependencies.items()],
                codec.encode((result.findings, tuple(result.lines.items()), result.notes)),
            )
            for name, result in (kept | self.added).items()
        }
        body = json.dumps([list(rows), entries], separators=(",", ":")).encode()
        replace_file(self.path, self._checksum(body) + b"\n" + body)


class Cache:
    """Serves one run: it looks at each dependency once. `contents` stand in for files on disk."""

    def __init__(self, folder: str, settings: SettingsFinder, contents: Mapping[str, bytes | str]) -> None:
        self._folder = folder
        self._settings = settings
        self._shards: dict[str, _Shard] = {}
        self._fingerprints: dict[tuple[str, bool], str] = {
            (path, False): digest(content) for path, content in contents.items()
        }

    def get(self, path: str) -> FileResult | None:
        shard = self._shard(path)
        if path not in shard.entries:
            return None
        result = shard.result(path)
        return result if all(map(self._is_unchanged, result.dependencies.items())) else None

    def put(self, path: str, result: FileResult) -> None:
        self._shard(path).added[path] = result

    def save(self) -> None:
        if changed := [shard for shard in self._shards.values() if shard.added]:
            with contextlib.suppress(OSError):
                self._create_folder()
                for shard in changed:
                    with contextlib.suppress(OSError):
                        shard.save()
                self._prune()

    def _is_unchanged(self, dependency: tuple[str, str]) -> bool:
        path, stored = dependency
        key = (path, stored == PRESENT)
        if key not in self._fingerprints:
            self._fingerprints[key] = fingerprint(path, stored)
        return self._fingerprints[key] == stored

    def _shard(self, path: str) -> _Shard:
        folder = os.path.dirname(path)
        if folder not in self._shards:
            settings = self._settings.for_folder(folder)
            name = digest(repr((folder, settings.source_roots, settings.jit_wrappers, sys.version_info[:2])))
            self._shards[folder] = _Shard(os.path.join(self._folder, name + SUFFIX))
        return self._shards[folder]

    def _create_folder(self) -> None:
        # A folder that was there before is the user's, and may hold files that git should see.
        if not os.path.isdir(self._folder):
            os.makedirs(self._folder, exist_ok=True)
            replace_file(os.path.join(self._folder, ".gitignore"), b"*\n")

    def _prune(self) -> None:
        """Once a day, delete what has not been written for a month."""
        marker = os.path.join(self._folder, "pruned" + SUFFIX)
        now = time.time()
        if os.path.exists(marker) and now - os.path.getmtime(marker) < DAY:
            return
        replace_file(marker, b"")
        with os.scandir(self._folder) as entries:
            for entry in entries:
                if SUFFIX in entry.name and now - entry.stat().st_mtime > KEPT_DAYS * DAY:
                    os.unlink(entry.path)
