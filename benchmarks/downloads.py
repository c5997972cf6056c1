"""Unpack the Python files of the corpus's pinned wheels, one folder a release. Nothing in them is run."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxstatic-lint-benchmarks")
# Wheels are only read, so any platform's will do.
PLATFORMS = ("manylinux2014_x86_64", "manylinux_2_27_x86_64", "manylinux_2_28_x86_64")


def release_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--releases",
        type=Path,
        default=CACHE / "releases",
        metavar="DIR",
        help="where releases are unpacked as NAME-VERSION; missing ones are fetched (default: %(default)s)",
    )
    return parser


def fetch(pin: str, releases: Path) -> Path:
    folder = releases.resolve() / pin.replace("==", "-")
    if folder.is_dir():
        return folder
    releases.mkdir(parents=True, exist_ok=True)
    # Unpacked aside and then renamed, so that an interrupted run leaves no half of a release.
    with tempfile.TemporaryDirectory(dir=releases) as scratch:
        command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
        command += ["--python-version=3.13", *(f"--platform={name}" for name in PLATFORMS)]
        done = subprocess.run([*command, "-d", scratch, pin], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"cannot download {pin}: {done.stderr.strip()[-500:]}")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(Path(scratch, "files"), [n for n in wheel.namelist() if n.endswith(".py")])
        Path(scratch, "files").rename(folder)
    return folder


def corpus(releases: Path) -> list[Path]:
    pins = Path(__file__).with_name("corpus.txt").read_text(encoding="utf-8").split()
    return sorted(fetch(pin, releases) for pin in pins)


def count_lines(folder: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))


if __name__ == "__main__":
    for package in corpus(release_parser(__doc__).parse_args().releases):
        print(f"{count_lines(package):>8,} lines  {package}")
