"""Runs the command as a user would, and reads its JSON."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Finding = dict[str, Any]

LINTER = (sys.executable, "-m", "jaxstatic_lint")


def check(root: Path, cache: Path | None = None) -> list[Finding]:
    """The findings of one project, with file names relative to it."""
    command = [
        *LINTER,
        "check",
        "--output-format=json",
        f"--cache-dir={cache}" if cache else "--no-cache",
        ".",
    ]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"checking {root} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    findings: list[Finding] = json.loads(done.stdout)
    return findings


def where(place: Finding) -> str:
    """`place` is a finding or a step of its trace."""
    return f"{Path(place['filename']).as_posix()}:{place['location']['row']}"
