"""How time grows with the input, and how much memory the largest project takes."""

from __future__ import annotations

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
FIXABLE = """

@jax.jit
def ramp{n}(count):
    return jnp.zeros(count)


ramp{n}(3)
"""
# A child inherits its parent's peak, so a small process stands between us and the linter.
PEAK = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def _module(folder: Path, blocks: int, block: str = BLOCK) -> Path:
    folder.mkdir()
    (folder / "module.py").write_text(HEADER + "".join(block.format(n=n) for n in range(blocks)))
    return folder


def _cycle(folder: Path, count: int) -> Path:
    """A package that lists its modules, which import from it in turn."""
    (folder / "zoo").mkdir(parents=True)
    exports = "".join(f"from zoo.model{n} import run{n}\n" for n in range(count))
    (folder / "zoo" / "__init__.py").write_text(f"SCALE = 2\n{exports}")
    for n in range(count):
        text = f"{HEADER}from zoo import SCALE\n{BLOCK.format(n=n)}\nWIDTH = SCALE\n"
        (folder / "zoo" / f"model{n}.py").write_text(text)
    return folder


def _cache_bytes(folder: Path) -> int:
    with tempfile.TemporaryDirectory() as cache:
        output([*LINTER, "check", "--cache-dir", cache, "."], folder)
        return sum(path.stat().st_size for path in Path(cache).iterdir())


def _tenfold(name: str, least: Path, small: Path, large: Path, *flags: str) -> Figure:
    """Start-up, the time for `least`, is taken off both sides: it would flatter the ratio."""
    rounds = [[seconds([*CHECK, *flags], folder) for folder in (least, small, large)] for _ in range(REPEATS)]
    start_up, once, tenfold = map(min, zip(*rounds, strict=True))
    detail = f"{count_lines(large):,} lines in {tenfold:.2f} s and a tenth in {once:.2f} s"
    return Figure(name, (tenfold - start_up) / (once - start_up), 13, f"{detail}, less {start_up:.2f} s")


def scaling(projects: list[Path]) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        least = _module(root / "least", 1)
        few, many = _cycle(root / "few", BLOCKS), _cycle(root / "many", 10 * BLOCKS)
        yield _tenfold("ten times the modules", least, few, many)
        small, large = _cache_bytes(few), _cache_bytes(many)
        yield Figure("ten times the modules, in cache", large / small, 13, f"{large:,} and {small:,} bytes")
        one, few, many = (_module(root / f"faults{n}", n, FIXABLE) for n in (1, BLOCKS, 10 * BLOCKS))
        yield _tenfold("ten times the findings", one, few, many)
        yield _tenfold("ten times the fixes", one, few, many, "--diff", "--unsafe-fixes")
        short, long = _module(root / "short", BLOCKS), _module(root / "long", 10 * BLOCKS)
        yield _tenfold("ten times the length of one file", least, short, long)


def memory(projects: list[Path]) -> Iterator[Figure]:
    largest = max(projects, key=count_lines)
    peak = int(output([sys.executable, "-c", PEAK, *CHECK], largest))
    yield Figure("peak memory", peak / 1e6, 400, f"all of {largest.name} in one process", unit=" MB")
