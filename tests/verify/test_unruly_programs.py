"""Programs that do not end well. They run in real children, and most need no JAX."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from verify_support import (
    COMMAND,
    LIMITS,
    Program,
    is_alive,
    outcomes,
    run_command,
    run_verifier,
    wait_until,
)

from jaxstatic_lint.verify.process import MIB, Limits

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and sessions")

# A plain child, one in its own session, and one whose parent is gone too.
START_CHILDREN = """
import os, subprocess, sys, time
sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(300)"]
pids = [os.getpid(), subprocess.Popen(sleeper).pid, subprocess.Popen(sleeper, start_new_session=True).pid]
orphaning = f"import subprocess as s; print(s.Popen({sleeper}, start_new_session=True, stdout=2).pid)"
pids.append(int(subprocess.check_output([sys.executable, "-S", "-c", orphaning])))
with open("pids.part", "w") as file:
    print(*pids, file=file)
os.rename("pids.part", "pids")
"""


def survivors():
    return list(filter(is_alive, Path("pids").read_text().split()))


def verdict_after(statements, limits=LIMITS):
    program = Program("main.py", f"{statements}\ntable[0] = 1\n", header="import os, sys\n")
    [verdict] = run_verifier([program.finding("JXS501", "table[0] = 1")], limits=limits).verdicts
    assert verdict.name == "inconclusive"
    return verdict.reason


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ("sys.exit(3)", "called sys.exit(3) at main.py:2"),
        ("os._exit(0)", "exit status 0, as os._exit does"),
        ("os.abort()", "crashed the interpreter: killed by signal SIGABRT"),
        ("import ctypes; ctypes.string_at(0)", "killed by signal SIGSEGV"),
        ("input()", "gets no stdin"),
        ("bytearray(1 << 60)", "ran out of memory"),
        ("os.closerange(0, 1000); sys.exit()", "called sys.exit()"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("class Odd(Exception): __str__ = None\nraise Odd", "Odd"),
        ("os.chdir('..'); raise ValueError(chr(0) + '1@other.py' + chr(0))", "ValueError: 1@other.py"),
    ],
)
def test_the_cause_is_named(statements, cause):
    assert cause in verdict_after(statements)


@pytest.mark.parametrize("body", ["pass", "print('x' * 100_000)"])
def test_an_endless_loop_times_out(body):
    loop = f"import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)\nwhile True: {body}"
    assert "timed out after 1 s" in verdict_after(loop, Limits(1, LIMITS.memory))


def test_memory_is_capped():
    hoard = "import time\nhoard = [b'x' * 2**20 for _ in range(600)]\ntime.sleep(100)"
    assert "passed the memory cap of 200 MiB" in verdict_after(hoard, Limits(60, 200 * MIB))


def test_no_process_outlives_a_run():
    verdict_after(START_CHILDREN + "sys.exit()")
    assert survivors() == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", [[], ["--", sys.executable, "main.py"]], ids=["file", "command"])
def test_no_process_outlives_an_interrupt(ending, command):
    Program("main.py", START_CHILDREN + "time.sleep(300)", header="")
    with subprocess.Popen(
        [COMMAND, "verify", "main.py", "--allow-writes", *command],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as verifier:
        wait_until(lambda: os.path.exists("pids"))
        verifier.send_signal(ending)
        assert (verifier.wait(60), survivors(), verifier.stderr.read()) == (130, [], b"")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tie a child's life to its parent's")
def test_the_program_does_not_outlive_a_killed_verifier(tmp_path):
    Program("main.py", "import os, time\nos.mkdir(f'pid-{os.getpid()}')\ntime.sleep(300)", header="")
    with subprocess.Popen(
        [COMMAND, "verify", "main.py", "--allow-writes"], env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as verifier:
        wait_until(lambda: any(tmp_path.glob("pid-*")))
        verifier.kill()
    [pid] = [folder.name.removeprefix("pid-") for folder in tmp_path.glob("pid-*")]
    wait_until(lambda: not is_alive(pid))


def test_json_survives_a_flood_and_a_crash_after_the_proof():
    text = """
        import os
        for descriptor in (1, 2):
            os.write(descriptor, b'\\xff"]' * 10**7)
        import atexit; atexit.register(os._exit, 9)
        jax.jit(lambda n: jnp.zeros(n))(2)
        """
    Program("main.py", text)
    done = run_command("main.py", "--output-format", "json")
    assert ([found["verdict"] for found in json.loads(done.stdout)], done.stderr) == (["confirmed"], "")


def test_calls_are_still_made_up_after_the_main_block_has_died(verify):
    text = """
        import os
        @jax.jit
        def dies(n):
            os._exit(1)
            return jnp.ones(n)
        @jax.jit
        def f(n): return jnp.zeros(n)
        if __name__ == "__main__":
            os._exit(1)
        """
    program = Program("main.py", text)
    verdicts = verify(
        program.finding("JXS201", "jnp.ones(n)", function="dies", traced="n"),
        program.finding("JXS201", "jnp.zeros(n)", function="f", traced="n"),
    )
    assert outcomes(verdicts) == ["inconclusive observed", "confirmed synthesised"]
    assert "a made-up call ended the process" in verdicts[0].reason
