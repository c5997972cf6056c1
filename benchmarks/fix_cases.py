"""How many of the faulty programs that `check` catches run on JAX after `--fix --unsafe-fixes`.

Each program is copied, fixed and run in a process of its own. What it prints is compared with what its fixed
twin prints. The last line is the figure. The exit status is 1 if a fix leaves the very error that it was made
for, if a fixed program lints clean and crashes, or if fixing twice changes anything.
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import runpy
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from jaxstatic_lint import check_paths
from jaxstatic_lint.frontends.cli import main as command_line

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
BAD_OUTCOMES = ("same error", "hidden error", "unstable")


def programs(folder: Path) -> list[Path]:
    return sorted([*folder.rglob("bad"), *folder.glob("JXS*/faulty_*")])


def twin_of(program: Path) -> Path:
    return program.with_name(
        "good" if program.name == "bad" else program.name.replace("faulty_", "fixed_", 1)
    )


def copy(program: Path, target: Path) -> Path:
    """The contents only, so that the copy can be written to."""
    files = {path: path.relative_to(program) for path in program.rglob("*") if path.is_file()}
    for path, name in (files or {program: "main.py"}).items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target / name)
    return target


def errors_in(root: Path) -> list:
    return [finding for finding in check_paths(root).findings if finding.severity == "error"]


def fix(root: Path) -> dict[str, bytes]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as complaints:
        status = command_line(["check", "--no-cache", "--jobs=1", "--fix", "--unsafe-fixes", str(root)])
    if status not in (0, 1):
        sys.exit(complaints.getvalue())
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*.py")}


def run_here(root: Path) -> tuple[str, tuple[str, str] | None]:
    os.chdir(root)
    sys.path.insert(0, str(root))
    del sys.argv[1:]
    failure = None
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()):
        try:
            runpy.run_path(str(root / "main.py"), run_name="__main__")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame.line or "" for frame in frames if frame.filename.startswith(str(root))]
            failure = f"{type(error).__name__}: {str(error)[:40]}", own[-1]
    return printed.getvalue(), failure


def run(root: Path) -> tuple[str, tuple[str, str] | None]:
    """What the program prints, and the exception that it ends with, with its own line that raised it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(run_here, root).result()


def outcome(program: Path, scratch: Path) -> tuple[str, str]:
    before, after = copy(program, scratch / "before"), copy(program, scratch / "after")
    errors = errors_in(before)
    if not errors or errors[0].code == "JXS901":
        return "not caught", ""
    # A warning beside the error may have a fix, which was not made to end the error.
    if not any(error.fix for error in errors):
        return "no fix", errors[0].code
    if fix(after) != fix(after):
        return "unstable", ""
    printed, left = run(after)
    if left is None:
        expected = run(copy(twin_of(program), scratch / "twin"))[0]
        return (
            ("runs", "")
            if printed == expected
            else ("runs, differs", f"{printed!r:.60} for {expected!r:.60}")
        )
    if not errors_in(after):
        return "hidden error", " at ".join(left)
    return "same error" if left == run(before)[1] else "another error", " at ".join(left)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", nargs="*", type=Path, default=[FIXTURES], help="the fixtures, or cases as NAME/bad/main.py"
    )
    # Each program is forked from a process that has imported JAX, which takes longer than most of them.
    os.environ["JAX_PLATFORMS"] = "cpu"
    multiprocessing.set_forkserver_preload(["jax", "jax.numpy", "jaxstatic_lint.frontends.cli"])
    tally: Counter[str] = Counter()
    for folder in parser.parse_args().folders:
        for program in programs(folder):
            with tempfile.TemporaryDirectory() as scratch:
                result, detail = outcome(program, Path(scratch))
            tally[result] += 1
            print(f"{result:14} {program.relative_to(folder)}  {detail}".rstrip(), flush=True)
    caught, running = tally.total() - tally["not caught"], tally["runs"] + tally["runs, differs"]
    if not caught:
        parser.error("no faulty program was found and caught")
    print(
        f"{caught - tally['no fix']} of {caught} caught programs get a fix; {running} "
        f"({running / caught:.0%}) then run clean, and {tally['runs']} print just what their twin does"
    )
    return int(any(tally[name] for name in BAD_OUTCOMES))


if __name__ == "__main__":
    sys.exit(main())
