"""Times commands, and holds a result beside its target."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    most: float
    detail: str
    unit: str = "x"

    @property
    def is_met(self) -> bool:
        return self.value <= self.most

    def __str__(self) -> str:
        target = f"{'ok' if self.is_met else 'OVER'}: at most {self.most:g}{self.unit}"
        return f"{self.name}: {self.value:.2f}{self.unit} ({target}; {self.detail})"


def output(command: Sequence[str], folder: Path, env: Mapping[str, str] | None = None) -> str:
    """A linter's status is 1 when it has findings, but so is Python's when the module is missing."""
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "No module named" in done.stderr or "Traceback" in done.stderr:
        sys.exit(f"{' '.join(command)} failed in {folder}:\n{done.stderr[-2000:]}")
    return done.stdout


def seconds(command: Sequence[str], folder: Path, env: Mapping[str, str] | None = None) -> float:
    start = time.perf_counter()
    output(command, folder, env)
    return time.perf_counter() - start
