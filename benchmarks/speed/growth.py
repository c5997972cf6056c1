"""How time grows with the input, and how much memory the largest package takes."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.downloads import count_lines
from benchmarks.linter import LINTER
from benchmarks.speed.measuring import Figure, output, seconds

# With one process, so that a larger input cannot gain by using more cores.
CHECK = (*LINTER, "check", "--no-cache", "--jobs=1", ".")
REPEATS = 3
BLOCKS = 100
HEADER = "from functools import partial\n\nimport jax\nimport jax.numpy as jnp\n"
BLOCK = """

class Model{n}:
    def __init__(self, width):
        self.width = width

    def step(self, carry, x):
        return jnp.tanh(carry + x[: self.width].sum()), carry


@partial(jax.jit, static_argnames="width")
def run{n}(xs, width=2):
    if xs.ndim > 2:
        xs = xs.reshape(len(xs), -1)
    return jax.lax.scan(Model{n}(width).step, jnp.zeros(width), xs)


def gradient{n}(xs):
    return jax.grad(lambda xs: run{n}(xs, 3)[0].sum())(xs)
"""
# A child inherits its parent's peak, so a small process stands between us and the linter.
PEAK = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def _module(folder: Path, blocks: int) -> Path:
    folder.mkdir()
    (folder / "module.py").write_text(HEADER + "".join(BLOCK.format(n=n) for n in range(blocks)))
    return folder


def _copies(folder: Path, package: Path, count: int) -> Path:
    for index in range(count):
        shutil.copytree(package, folder / f"copy{index}")
    return folder


def _tenfold(name: str, least: Path, small: Path, large: Path) -> Figure:
    """Start-up, the time for `least`, is taken off both sides: it would flatter the ratio."""
    rounds = [[seconds(CHECK, folder) for folder in (least, small, large)] for _ in range(REPEATS)]
    start_up, once, tenfold = map(min, zip(*rounds, strict=True))
    detail = f"{count_lines(large):,} lines in {tenfold:.2f} s and a tenth in {once:.2f} s"
    return Figure(name, (tenfold - start_up) / (once - start_up), 12, f"{detail}, less {start_up:.2f} s")


def scaling(packages: list[Path]) -> Iterator[Figure]:
    median = sorted(packages, key=count_lines)[len(packages) // 2]
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        least = _module(root / "least", 1)
        few, many = _copies(root / "few", median, 1), _copies(root / "many", median, 10)
        yield _tenfold("ten times the files", least, few, many)
        short, long = _module(root / "short", BLOCKS), _module(root / "long", 10 * BLOCKS)
        yield _tenfold("ten times the length of one file", least, short, long)


def memory(packages: list[Path]) -> Iterator[Figure]:
    largest = max(packages, key=count_lines)
    peak = int(output([sys.executable, "-c", PEAK, *CHECK], largest))
    yield Figure("peak memory", peak / 1e6, 500, f"all of {largest.name} in one process", unit=" MB")
