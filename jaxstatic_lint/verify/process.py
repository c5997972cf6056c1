"""Runs a child under a limit on time and memory, and leaves none of its descendants behind."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

MIB = 1 << 20
# Its value is unique to a run, so it also marks the processes that belong to the run.
PLAN_VARIABLE = "JAXSTATIC_VERIFY_PLAN"
_POLL, _CENSUS = 0.02, 0.25
_KEPT_OUTPUT = 2000


class Limits(NamedTuple):
    seconds: float | None
    memory: int


class Ending(NamedTuple):
    """`stopped_by` says which limit was passed, if any. `last_words` is the last line of output."""

    status: int
    stopped_by: str = ""
    last_words: str = ""


def half_of_memory() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    except (AttributeError, ValueError, OSError):
        return sys.maxsize


def run(
    command: Sequence[str],
    environment: Mapping[str, str],
    limits: Limits,
    cancelled: threading.Event,
    *,
    folder: str | None = None,
    shows_output: bool = False,
) -> Ending:
    """The child gets no stdin. Its output goes to our stderr, or nowhere. Raises `OSError`."""
    child = subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=2 if shows_output else subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    family = _Family(child.pid, f"{PLAN_VARIABLE}={environment[PLAN_VARIABLE]}")
    try:
        output = _Drain(child.stdout)
        stopped_by = _wait(child, family, limits, cancelled)
    finally:
        family.kill()
        child.kill()
        child.wait()
    output.join(1)
    if stopped_by and output.size > 10 * MIB:
        stopped_by += f", having printed {output.size // MIB} MiB"
    return Ending(
        child.returncode, stopped_by, output.tail.decode(errors="replace").strip().rpartition("\n")[2]
    )


def _wait(child: subprocess.Popen[bytes], family: _Family, limits: Limits, cancelled: threading.Event) -> str:
    started = counted = time.monotonic()
    while child.poll() is None:
        if cancelled.wait(_POLL):
            return "was interrupted"
        now = time.monotonic()
        if limits.seconds is not None and now - started > limits.seconds:
            return f"timed out after {limits.seconds:g} s (the timeout)"
        if now - counted > _CENSUS:
            family.count()
            counted = time.monotonic()
        if family.memory() > limits.memory:
            return f"passed the memory cap of {limits.memory // MIB} MiB"
    return ""


class _Drain(threading.Thread):
    """Reads a child's output so that it never blocks, and keeps only the end."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self.size = 0
        self.tail = b""
        self.start()

    def run(self) -> None:
        if self._pipe:
            with self._pipe:
                while chunk := os.read(self._pipe.fileno(), MIB):
                    self.size += len(chunk)
                    self.tail = (self.tail + chunk[-_KEPT_OUTPUT:])[-_KEPT_OUTPUT:]


class _Process(NamedTuple):
    """`born` tells a process from a later one with the same number."""

    parent: int
    group: int
    born: str
    memory: int


class _Family:
    """A child and all that it has started, even in a new session or after the parent's death."""

    def __init__(self, head: int, marker: str) -> None:
        self._head = head
        self._marker = os.fsencode(marker)
        self._members: dict[int, _Process] = {}
        self._strangers: set[tuple[int, str]] = set()

    def count(self) -> None:
        table = _process_table()
        members = {pid: process for pid, process in table.items() if self._is_member(pid, process)}
        while children := {n: p for n, p in table.items() if p.parent in members and n not in members}:
            members |= children
        self._members = members

    def memory(self) -> int:
        if not _HAS_PROC:
            return sum(process.memory for process in self._members.values())
        return sum(process.memory for pid in {self._head, *self._members} if (process := _read_process(pid)))

    def kill(self) -> None:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._head)], capture_output=True)
            return
        # A member may start another while we count.
        for _ in range(200):
            self.count()
            if not self._members:
                return
            for pid in self._members:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.005)

    def _is_member(self, pid: int, process: _Process) -> bool:
        known = self._members.get(pid)
        if process.group == self._head or (known and known.born == process.born):
            return True
        # Only an orphan needs the marker to be recognised, and an orphan is in a group that is not ours.
        if (pid, process.born) in self._strangers or process.group == os.getpgrp():
            return False
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            if self._marker in (variables := file.read().split(b"\0")):
                return True
            if len(variables) > 1:
                self._strangers.add((pid, process.born))
        return False


_HAS_PROC = os.path.exists("/proc/self/stat")


def _process_table() -> dict[int, _Process]:
    """The living processes."""
    if _HAS_PROC:
        found = {int(name): _read_process(int(name)) for name in os.listdir("/proc") if name.isdigit()}
        return {pid: process for pid, process in found.items() if process}
    if sys.platform == "win32":
        return {}
    columns = [
        option for name in ("pid", "ppid", "pgid", "rss", "stat", "lstart") for option in ("-o", f"{name}=")
    ]
    listing = subprocess.run(["ps", "-A", *columns], capture_output=True, text=True).stdout
    rows = (line.split(maxsplit=5) for line in listing.splitlines())
    return {
        int(pid): _Process(int(parent), int(group), born, int(kibibytes) * 1024)
        for pid, parent, group, kibibytes, state, born in rows
        if not state.startswith("Z")
    }


def _read_process(pid: int) -> _Process | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    if not fields or fields[0] == "Z":
        return None
    return _Process(int(fields[1]), int(fields[2]), fields[19], int(fields[21]) * os.sysconf("SC_PAGE_SIZE"))
