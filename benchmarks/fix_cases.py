"""How many of the faulty programs that `check` catches run on JAX after `--fix --unsafe-fixes`.

Each program is copied, fixed and run in a process of its own. The last line is the figure. The exit status
is 1 if a fix leaves the very error that it was made for, or if fixing twice changes anything.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
BAD_OUTCOMES = ("same error", "unstable")
RUN_MAIN = """
import json, os, runpy, sys, traceback
try:
    runpy.run_path("main.py", run_name="__main__")
except Exception as error:
    frames = traceback.extract_tb(error.__traceback__)
    own = [f.line for f in frames if f.line and os.path.abspath(f.filename).startswith(os.getcwd())]
    sys.exit(json.dumps([f"{type(error).__name__}: {str(error)[:40]}", own[-1]]))
"""


def programs(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*/bad"), *folder.glob("JXS*/faulty_*")])


def copy(program: Path, target: Path) -> Path:
    if program.is_dir():
        return Path(shutil.copytree(program, target))
    target.mkdir()
    shutil.copy(program, target / "main.py")
    return target


def check(root: Path, *flags: str) -> list[dict]:
    command = [sys.executable, "-m", "jaxstatic_lint", "check", "--no-cache", "--output-format=json", *flags]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return [finding for finding in json.loads(done.stdout) if finding["severity"] == "error"]


def sources(root: Path) -> dict[str, bytes]:
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*.py")}


def failure(root: Path) -> tuple[str, str] | None:
    """The exception that the program ends with, and the line of its own code that raised it."""
    env = os.environ | {"JAX_PLATFORMS": "cpu"}
    done = subprocess.run([sys.executable, "-c", RUN_MAIN], cwd=root, env=env, capture_output=True, text=True)
    return tuple(json.loads(done.stderr.splitlines()[-1])) if done.returncode else None


def outcome(program: Path, scratch: Path) -> tuple[str, str]:
    before, after = copy(program, scratch / "before"), copy(program, scratch / "after")
    errors = check(before)
    if not errors or errors[0]["code"] == "JXS901":
        return "not caught", ""
    # A warning beside the error may have a fix, which was not made to end the error.
    if not any(error["fix"] for error in errors):
        return "no fix", errors[0]["code"]
    check(after, "--fix", "--unsafe-fixes")
    fixed = sources(after)
    if fixed == sources(before):
        return "no fix", errors[0]["code"]
    check(after, "--fix", "--unsafe-fixes")
    if sources(after) != fixed:
        return "unstable", ""
    if (left := failure(after)) is None:
        return "runs", ""
    return "same error" if left == failure(before) else "another error", " at ".join(left)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=FIXTURES, help="the fixtures, or cases as NAME/bad/main.py"
    )
    folder = parser.parse_args().folder
    tally: Counter[str] = Counter()
    for program in programs(folder):
        with tempfile.TemporaryDirectory() as scratch:
            result, detail = outcome(program, Path(scratch))
        tally[result] += 1
        print(f"{result:14} {program.relative_to(folder)}  {detail}".rstrip(), flush=True)
    caught = tally.total() - tally["not caught"]
    if not caught:
        parser.error(f"{folder}: no faulty program was found and caught")
    print(
        f"{caught - tally['no fix']} of {caught} caught programs get a fix; "
        f"{tally['runs']} ({tally['runs'] / caught:.0%}) then run clean"
    )
    return int(any(tally[name] for name in BAD_OUTCOMES))


if __name__ == "__main__":
    sys.exit(main())
