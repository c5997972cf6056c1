"""Each layer leaves the user's files as they were, while the program sees its own changes.

These are real children. Most need no JAX: a program that ends without a note has passed its own asserts.
"""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest
from verify_support import Program, outcomes, run_command, run_verifier

from jaxstatic_lint.frontends import verify_command
from jaxstatic_lint.verify import protection
from jaxstatic_lint.verify.protection import Change, Layer, Protection

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses links, modes and a shell")

KERNEL_LAYERS = [Layer.OVERLAY, Layer.LANDLOCK]
LAYERS = [*KERNEL_LAYERS, Layer.AUDIT]
HEADER = "import ctypes, glob, mmap, os, shutil, subprocess, sys, tempfile\nfrom pathlib import Path\n"
OLD = "a week of work"


def require(layer):
    if layer in KERNEL_LAYERS and not (
        sys.platform == "linux" and protection.is_available(Protection(layer))
    ):
        pytest.skip(f"this system offers no {layer.value}")


@pytest.fixture
def top(tmp_path, monkeypatch):
    """Holds the project, which is the working directory, and the user's other folders."""
    top = tmp_path / "a, b: c"
    for name in ("project/a", "project/b", "project/runs/1/weights", "archive/results", "home/notes"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(OLD)
    (top / "project/linked").symlink_to(top / "archive")
    (top / "project/helper.py").write_text("")
    os.link(top / "project/b", top / "archive/same-as-b")
    monkeypatch.chdir(top / "project")
    monkeypatch.setenv("HOME", str(top / "home"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return top


def snapshot(top):
    def state(path):
        status = path.lstat()
        return status.st_mode, status.st_mtime_ns, stat.S_ISREG(status.st_mode) and path.read_bytes()

    return {path: state(path) for path in top.rglob("*")}


def run_harmlessly(top, layer, text):
    require(layer)
    Program("main.py", text, header=HEADER)
    before = snapshot(top)
    report = run_verifier([], ["main.py"], layer=layer)
    assert snapshot(top) == before
    assert report.notes == []
    return report


EVERYDAY = {
    "contents": """
        import helper
        with open("a", "a") as log:
            log.write("!")
            assert log.name == "a"
        assert Path("a").read_text() == "a week of work!"
        with open("b", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[:1] = b"A"
        os.truncate("b", 6)
        assert open(b"b").read() == "A week"
        for path in ("linked/results", "linked/../home/notes", os.path.expanduser("~/new")):
            Path(path).write_text("new")
        assert open("../archive/results").read() == open(os.path.expanduser("~/notes")).read() == "new"
        print("gone", file=open(os.devnull, "w"))
        """,
    "attributes": """
        os.chmod("a", 0o400)
        os.utime("linked/results", (1, 1))
        assert (os.stat("a").st_mode & 0o777, os.path.getmtime("linked/results")) == (0o400, 1)
        os.chmod("runs", 0o500)
        """,
    "folders": """
        shutil.rmtree("runs")
        assert not os.path.exists("runs/1/weights") and "runs" not in os.listdir()
        os.makedirs("runs/1")
        assert os.listdir("runs/1") == []
        shutil.copytree("linked", "runs/2")
        assert sorted(glob.glob("runs/*/*")) == ["runs/2/results", "runs/2/same-as-b"]
        assert [path.name for path in Path("runs").rglob("res*")] == ["results"]
        home = os.getcwd()
        os.chdir("runs/2")
        assert os.getcwd() == home + "/runs/2" and os.path.exists("../../a")
        """,
    "renames": """
        os.rename("runs", "older")
        assert not os.path.exists("runs") and open("older/1/weights").read() == "a week of work"
        for folder in (".", None):
            with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
                draft.write(str(folder))
            os.replace(draft.name, "a")
            assert open("a").read() == str(folder)
        os.rename("b", "c")
        assert sorted(os.listdir()) == ["a", "c", "helper.py", "linked", "main.py", "older"]
        """,
    "links": """
        with tempfile.TemporaryDirectory() as scratch:
            os.symlink(os.path.abspath("a"), scratch + "/way-out")
            Path(scratch, "way-out").write_text("new")
        os.symlink("runs", "latest")
        os.link("b", "latest/b")
        Path("runs/b").write_text("newer")
        assert (open("a").read(), open("b").read()) == ("new", "newer")
        os.remove("linked")
        assert os.path.exists("../archive/results")
        """,
    "errors": """
        for error, act in [
            (FileExistsError, lambda: open("a", "x")),
            (FileExistsError, lambda: os.mkdir("runs")),
            (FileNotFoundError, lambda: open("absent/a", "w")),
            (FileNotFoundError, lambda: os.remove("absent")),
            (FileNotFoundError, lambda: os.rename("absent", "a")),
            (IsADirectoryError, lambda: open("runs", "w")),
            (OSError, lambda: os.rmdir("runs")),
        ]:
            try: act()
            except error: continue
            raise AssertionError(error)
        """,
    "database and fork": """
        import sqlite3
        if not os.fork():
            sqlite3.connect("runs.db", isolation_level=None).execute("create table runs as select 7")
            os._exit(0)
        os.wait()
        assert sqlite3.connect("runs.db").execute("select * from runs").fetchall() == [(7,)]
        """,
}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("kind", EVERYDAY)
def test_python_sees_its_own_changes_and_the_user_sees_none(top, layer, kind):
    assert run_harmlessly(top, layer, EVERYDAY[kind]).refused == []


@pytest.mark.parametrize("kind", EVERYDAY)
def test_those_programs_pass_and_do_harm_when_writes_are_allowed(top, kind):
    Program("main.py", EVERYDAY[kind], header=HEADER)
    before = snapshot(top)
    assert run_verifier([], ["main.py"], layer=Layer.NONE).notes == []
    assert (snapshot(top) == before) == (kind == "errors")


@pytest.mark.parametrize("layer", LAYERS)
def test_what_was_diverted_is_reported(top, layer):
    text = "open('a', 'w'); os.mkdir('new'); shutil.rmtree('runs'); tempfile.mkstemp(); import helper"
    assert run_harmlessly(top, layer, text).diverted == [
        Change(action, os.path.realpath(name))
        for action, name in [("deleted", "runs"), ("wrote", "a"), ("wrote", "new")]
    ]


@pytest.mark.parametrize("layer", KERNEL_LAYERS)
def test_the_kernel_covers_native_code_other_programs_and_other_mounts(top, layer):
    with tempfile.NamedTemporaryFile("w+", dir="/dev/shm") as shared:
        text = f"""
            libc = ctypes.CDLL(None)
            failures = [libc.unlink(b"a"), libc.truncate(b"b", ctypes.c_long(0))]
            failures.append(libc.rename(b"helper.py", b"moved"))
            for command in ("rm -r runs", "echo > linked/results", "echo > ~/notes", "echo > {shared.name}"):
                failures.append(os.system(command))
            assert list(map(bool, failures)) == [{layer is Layer.LANDLOCK}] * 7
            subprocess.run([sys.executable, "-c", "open('answer', 'w').write('7')"], check=True)
            assert open("answer").read() == "7"
            """
        run_harmlessly(top, layer, text)
        assert shared.read() == ""


def test_under_an_overlay_processes_share_locks_and_terminals(top):
    run_harmlessly(top, Layer.OVERLAY, "import multiprocessing; multiprocessing.Lock(); os.openpty()")


def test_audit_hooks_refuse_other_programs_and_what_was_not_diverted(top):
    text = """
        import io, posix
        folder = posix.open("runs/1", os.O_RDONLY)
        posix.symlink(os.path.abspath("b"), way_out := tempfile.mktemp())
        for act in [
            lambda: os.system("rm a"),
            lambda: subprocess.run(["rm", "b"]),
            lambda: os.execv("/bin/rm", ["rm", "a"]),
            lambda: io.FileIO("a", "w"),
            lambda: io.FileIO(way_out, "w"),
            lambda: posix.link("a", tempfile.mktemp()),
            lambda: posix.rename("a", tempfile.mktemp()),
            lambda: posix.unlink("weights", dir_fd=folder),
            lambda: os.fchmod(folder, 0o700),
        ]:
            try: act()
            except PermissionError: continue
            raise AssertionError
        """
    refused = run_harmlessly(top, Layer.AUDIT, text).refused
    assert {("run", "rm b"), ("change", os.path.realpath("runs/1/weights"))} <= set(refused)


def test_with_audit_hooks_alone_the_program_stops_at_its_crash(top):
    text = """
        import ctypes
        @jax.jit
        def first(n): return jnp.zeros(n)
        @jax.jit
        def second(n): return jnp.ones(n)
        def main():
            first(2)
            ctypes.CDLL(None).unlink(b"a")
        np.save("b.npy", 1)
        assert np.load("b.npy") == 1
        main()
        ctypes.CDLL(None).unlink(b"b")
        second(2)
        """
    program = Program("main.py", text)
    findings = [
        program.finding("JXS201", fault, function=function, traced="n")
        for function, fault in (("first", "jnp.zeros(n)"), ("second", "jnp.ones(n)"))
    ]
    before = snapshot(top)
    verdicts = run_verifier(findings, layer=Layer.AUDIT).verdicts
    assert (outcomes(verdicts), snapshot(top)) == (["confirmed observed", "confirmed synthesised"], before)


@pytest.mark.parametrize("layer", LAYERS)
def test_the_scratch_space_is_removed_without_following_links(top, layer, monkeypatch):
    (top.parent / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(top.parent / "scratch"))
    text = "os.symlink(os.getcwd(), (locked := tempfile.mkdtemp()) + '/link'); os.chmod(locked, 0)"
    run_harmlessly(top, layer, text)
    assert os.listdir(top.parent / "scratch") == []


def test_if_the_kernel_refuses_the_program_is_not_run(top):
    require(Layer.OVERLAY)
    with protection.scratch_space(Protection(Layer.OVERLAY)) as scratch:
        command = scratch.confined(["rm", "a"])
    done = subprocess.run(command, capture_output=True, text=True)
    assert "cannot start under overlay" in done.stderr
    assert os.path.exists("a")


def test_a_project_with_a_mount_inside_it(top):
    require(Layer.OVERLAY)
    inside = "echo new > a && echo new > runs/data && echo new > fresh && cat a runs/data fresh"
    with protection.scratch_space(Protection(Layer.OVERLAY)) as scratch:
        outside = 'mount -t tmpfs data runs && echo old > runs/data && "$@" && cat runs/data'
        before = snapshot(top)
        command = ["unshare", "-Urm", "sh", "-c", outside, "sh", *scratch.confined(["sh", "-c", inside])]
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout.split(), snapshot(top)) == (["new", "new", "new", "old"], before), done.stderr


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="all the other tests run without root")
@pytest.mark.parametrize("layer", KERNEL_LAYERS)
def test_it_takes_no_root(layer):
    """The interpreter may lie where only root can see it, so the user changes once it has started."""
    require(layer)
    text = f"""
        import ctypes, os, subprocess, sys
        from jaxstatic_lint.verify import protection
        from jaxstatic_lint.verify.confinement import launch
        os.setgroups([]), os.setgid(4321), os.setuid(4321)
        ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # As after a login, /proc/self is the user's own.
        with protection.scratch_space(protection.Protection(protection.{layer}, "/tmp")) as scratch:
            script = "id -u; echo new > a; rm -r runs; mkdir runs; echo > $0; cat a"
            if not os.fork():
                sys.argv = scratch.confined(["sh", "-c", script, sys.argv[1]])[5:]
                try: launch.main()
                finally: os._exit(1)
            os.wait()
            print(len(scratch.changes()))
        print(os.path.exists(os.path.dirname(scratch.open)))
        """
    top = Path(tempfile.mkdtemp(dir="/tmp"))
    try:
        (top / "project/runs").mkdir(parents=True)
        for name in ("project/a", "project/runs/weights"):
            (top / name).write_text(OLD + "\n")
        top.chmod(0o755)
        for path in top.rglob("*"):
            os.chown(path, 4321, 4321)
        before, stray = snapshot(top), f"/dev/shm/{top.name}"
        command = [sys.executable, "-c", textwrap.dedent(text), stray]
        done = subprocess.run(command, cwd=top / "project", capture_output=True, text=True)
        expected = ["4321", "new", "3", "False"] if layer is Layer.OVERLAY else ["4321", OLD, "0", "False"]
        assert (done.stdout.splitlines(), snapshot(top)) == (expected, before), done.stderr
        assert not os.path.exists(stray)
    finally:
        shutil.rmtree(top)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a choice")
@pytest.mark.parametrize("best", LAYERS)
def test_the_strongest_layer_that_works_is_chosen(best, monkeypatch):
    monkeypatch.setattr(protection, "is_available", lambda offer: offer.layer in LAYERS[LAYERS.index(best) :])
    assert protection.strongest_protection().layer is best


def test_the_command_says_what_it_diverted_and_allow_writes_lets_it_through(top):
    Program("main.py", "open('a', 'w'); os.remove('b')", header=HEADER)
    done = run_command("main.py", "--output-format", "json")
    assert (done.returncode, json.loads(done.stdout), Path("a").read_text()) == (0, [], OLD)
    assert "diverted, and thrown away: a\n" in done.stderr
    assert "still there: b\n" in done.stderr
    assert run_command("main.py", "--allow-writes").stderr == ""
    assert (Path("a").read_text(), os.path.exists("b")) == ("", False)


def test_without_the_kernel_the_command_warns_of_native_code(top, monkeypatch, capsys):
    monkeypatch.setattr(protection, "is_available", lambda offer: False)
    Program("main.py", "os.system('rm a')", header=HEADER)
    verify_command.main(["main.py"])
    warning, *notes = capsys.readouterr().err.splitlines()
    assert "warning" in warning and "native code" in warning
    assert notes[-1].endswith("not allowed to run: rm a")
