"""Labels programs by running them on JAX in a child process, and remembers the labels."""

from __future__ import annotations

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.generated.programs import Program

ROOT = Path(__file__).parents[2]
# JAX's caches grow with every program, so a child does not live long.
BATCH = 500
_LIBRARIES = ("jax", "numpy", "flax", "equinox", "chex")
_TRACING_CLASSES = {"JAXTypeError", "JAXIndexError", "RecursionError"}
_TRACING_MESSAGE = re.compile(
    r"[Tt]racer|[Tt]raced|[Cc]oncrete|hashable|static|immutable|abstract array|valid JAX type"
    r"|captures constants|Reverse-mode|\bRefs?\b|AbstractRef"
)


class Job(NamedTuple):
    program: Program
    must_run: bool


@dataclass(frozen=True)
class Label:
    """What was raised, if anything: its class and bases, and the program's lines in the traceback."""

    classes: list[str] = field(default_factory=list)
    message: str = ""
    lines: list[str] = field(default_factory=list)

    @property
    def raised(self) -> bool:
        return bool(self.classes)

    @property
    def blames_tracing(self) -> bool:
        return bool(_TRACING_CLASSES.intersection(self.classes) or _TRACING_MESSAGE.search(self.message))

    def __str__(self) -> str:
        if not self.raised:
            return "runs"
        return f"{self.classes[0]} at {' '.join(self.lines)}: {self.message.partition(chr(10))[0][:160]}"


class Oracle:
    def __init__(self, cache: Path | None = None) -> None:
        self._cache = cache
        self._versions = [version(name) for name in _LIBRARIES]
        self._labels: dict[str, Label] = {}
        if cache and cache.exists():
            for line in cache.read_text(encoding="utf-8").splitlines():
                key, outcome = json.loads(line)
                self._labels[key] = Label(**outcome)

    def labels(self, jobs: Sequence[Job]) -> list[Label]:
        keys = [hashlib.sha256(json.dumps([self._versions, job]).encode()).hexdigest() for job in jobs]
        missing = [item for item in dict(zip(keys, jobs, strict=True)).items() if item[0] not in self._labels]
        for start in range(0, len(missing), BATCH):
            if len(missing) > BATCH:
                print(f"running programs on JAX: {start} of {len(missing)}", file=sys.stderr)
            self._run(dict(missing[start : start + BATCH]))
        return [self._labels[key] for key in keys]

    def _run(self, jobs: dict[str, Job]) -> None:
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.generated.child"],
            input="".join(f"{json.dumps(job)}\n" for job in jobs.values()),
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        outcomes = dict(zip(jobs, map(json.loads, done.stdout.splitlines()), strict=False))
        self._labels |= {key: Label(**outcome) for key, outcome in outcomes.items()}
        if self._cache:
            self._cache.parent.mkdir(parents=True, exist_ok=True)
            with self._cache.open("a", encoding="utf-8") as file:
                file.writelines(f"{json.dumps(item)}\n" for item in outcomes.items())
        if len(outcomes) < len(jobs):
            culprit = "\n".join(list(jobs.values())[len(outcomes)].program.values())
            raise RuntimeError(f"JAX's process died on this program:\n{culprit}\n{done.stderr[-2000:]}")
