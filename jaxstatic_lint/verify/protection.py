"""Keeps a run from changing the user's files, with the best means that the system has."""

from __future__ import annotations

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

from jaxstatic_lint.verify.child.writes.shadow import Shadow

_HERE = os.path.dirname(os.path.abspath(__file__))
_LAUNCH = f"import sys; sys.path.append({_HERE!a}); import confinement.launch as launch; launch.main()"
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


class Layer(Enum):
    """Strongest first. docs/verify.md says what each one covers."""

    OVERLAY = "overlay"
    LANDLOCK = "landlock"
    AUDIT = "audit"
    NONE = "none"


class Protection(NamedTuple):
    """`scratch_parent` is where a run's scratch space is made; None for the usual temporary folder."""

    layer: Layer
    scratch_parent: str | None = None


class Change(NamedTuple):
    """What a run believes that it has done. `action` is `wrote` or `deleted`."""

    action: str
    path: str


def strongest_protection() -> Protection:
    """Tries each one out: containers and security modules forbid what the kernel's version promises."""
    if sys.platform == "linux":
        # Not every file system can hold an overlay's changes.
        parents = dict.fromkeys([tempfile.gettempdir(), *_SHARED_FOLDERS])
        for protection in [*(Protection(Layer.OVERLAY, p) for p in parents), Protection(Layer.LANDLOCK)]:
            if is_available(protection):
                return protection
    return Protection(Layer.AUDIT)


def is_available(protection: Protection) -> bool:
    with suppress(OSError, subprocess.TimeoutExpired), scratch_space(protection) as scratch:
        done = subprocess.run(scratch.confined([]), stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
        return done.returncode == 0
    return False


@contextmanager
def scratch_space(protection: Protection, folders: Iterable[str] = ()) -> Iterator[Scratch]:
    """`folders` are the program's own, beside the working directory."""
    top = os.path.realpath(tempfile.mkdtemp(prefix="jaxstatic-", dir=protection.scratch_parent))
    try:
        yield Scratch(top, protection.layer, folders)
    finally:
        _unlock(top)
        shutil.rmtree(top, ignore_errors=True)


class Scratch:
    """One run's space. The child may write in `open`, and nowhere else."""

    def __init__(self, top: str, layer: Layer, folders: Iterable[str]) -> None:
        self._layer = layer
        self._private = os.path.join(top, "overlays")
        self.open = os.path.join(top, "run")
        self._temporary = os.path.join(self.open, "tmp")
        self._folders = {os.path.realpath(folder) for folder in (os.getcwd(), *folders)}
        os.makedirs(self._temporary)
        os.mkdir(self._private)

    def confined(self, command: Sequence[str]) -> list[str]:
        if self._layer not in (Layer.OVERLAY, Layer.LANDLOCK):
            return list(command)
        usual = map(os.path.realpath, (os.path.expanduser("~"), tempfile.gettempdir(), *_SHARED_FOLDERS))
        places = sorted(filter(os.path.isdir, self._folders.union(usual)))
        request = {"layer": self._layer.value, "private": self._private, "open": self.open, "places": places}
        return [sys.executable, "-I", "-S", "-B", "-c", _LAUNCH, json.dumps(request), *command]

    def environment(self) -> dict[str, str]:
        if self._layer is Layer.NONE:
            return {}
        return {"PYTHONDONTWRITEBYTECODE": "1", **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), self._temporary)}

    def plan(self) -> dict[str, Any] | None:
        """What is left for the child's `writes` package to do."""
        if self._layer is Layer.NONE:
            return None
        return {
            "scratch": self.open,
            "diverts": self._layer is not Layer.OVERLAY or any(map(_is_anothers, self._folders)),
            "guards": self._layer is Layer.AUDIT,
        }

    def changes(self) -> list[Change]:
        """For when the run has ended."""
        _unlock(os.path.dirname(self.open))
        shadow = Shadow(self.open)
        found = [Change("deleted", path) for path in shadow.deleted()]
        found += _changes_in(shadow.copies, shadow.seen_as)
        for name in filter(str.isdigit, os.listdir(self._private)):
            with suppress(OSError), open(os.path.join(self._private, name, "path"), "rb") as covered:
                upper = os.path.join(self._private, name, "upper")
                found += _changes_in(upper, partial(_moved, upper, os.fsdecode(covered.read())))
        return found


def _is_anothers(folder: str) -> bool:
    """An overlay of ours cannot copy the files of another user or group, so it refuses to change them."""
    status = os.stat(folder)
    return os.geteuid() != 0 and (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())


def _moved(old_top: str, new_top: str, path: str) -> str:
    return os.path.normpath(os.path.join(new_top, os.path.relpath(path, old_top)))


def _changes_in(upper: str, original_of: Callable[[str], str]) -> Iterator[Change]:
    for folder, folders, files in os.walk(upper):
        seen_as = original_of(folder)
        if os.path.isdir(seen_as):
            with suppress(OSError, AttributeError):
                if os.getxattr(folder, "user.overlay.opaque") == b"y":  # It was made anew.
                    yield Change("deleted", seen_as)
        elif not folders and not files and folder != upper:
            yield Change("wrote", seen_as)
        for name in (*files, *folders):
            with suppress(OSError):
                mode = os.lstat(os.path.join(folder, name)).st_mode
                if not stat.S_ISDIR(mode):
                    # An overlay marks a deletion with a device.
                    yield Change("deleted" if stat.S_ISCHR(mode) else "wrote", os.path.join(seen_as, name))


def _unlock(top: str) -> None:
    """The kernel and the program leave folders that we may not enter. A link may lead to the user's."""
    for folder, names, _ in os.walk(top):
        for path in (os.path.join(folder, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, stat.S_IRWXU)
