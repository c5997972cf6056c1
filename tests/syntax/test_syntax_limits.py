import ast
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from jaxstatic_lint.syntax.limits import MAX_CODE_SIZE, MAX_DEPTH
from jaxstatic_lint.syntax.source import UnreadableError, parse_source
from jaxstatic_lint.syntax.stack import RECURSION_LIMIT, with_deep_stack

CHAINS = {
    "sum": lambda n: "x = " + " + ".join(["a"] * n),
    "elif": lambda n: "if a: pass\n" + "elif a: pass\n" * n,
    "attribute": lambda n: "a" + ".b" * n,
    "call": lambda n: "a" + "()" * n,
    "negation": lambda n: "-" * n + "a",
    "conditional": lambda n: "a if b else " * n + "a",
    "lambda": lambda n: "lambda a, b: " * n + "a",
    "power": lambda n: "a ** " * n + "a",
    "sum in a decorator": lambda n: "@(" + "a +\n" * n + "a)\ndef f(): pass",
    "sum in an f-string": lambda n: "f'{" + "a + " * n + "a}'",
}
NESTS = {
    "brackets": lambda n: "[" * n + "]" * n,
    "brackets hidden by strings": lambda n: "[']', " * n + "]" * n,
    "unclosed brackets": lambda n: "f(" * n,
    "f-strings": lambda n: 'f"{' * n + "a" + '}"' * n,
    "sums in brackets": lambda n: "(" * 100 + "a" + (" + a" * (n // 100) + ")") * 100,
    "blocks": lambda n: "".join(" " * i + "if a:\n" for i in range(n // 20)) + " " * n + "a",
}
# The t-string sends a file to LibCST.
PARSERS = {"cpython": "", "libcst": "t''\n"}


@pytest.mark.parametrize("prefix", PARSERS.values(), ids=PARSERS)
@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_both_parsers_have_the_same_limit_on_depth(chain, prefix):
    assert parse_source("/a.py", prefix + chain(MAX_DEPTH - 10)).tree.body
    with pytest.raises(UnreadableError, match="nested more than 2,000 levels"):
        parse_source("/a.py", prefix + chain(MAX_DEPTH + 10))


@pytest.mark.parametrize("prefix", PARSERS.values(), ids=PARSERS)
def test_long_flat_code_is_not_deep(prefix):
    text = (
        "x = [" + "-a.b, " * 3000 + "]\n" + "if a: pass\nelif b: pass\n" * 2100 + "'''" + "(" * 9000 + "'''"
    )
    assert len(parse_source("/a.py", prefix + text).tree.body) > 2100


def refuse_all_monsters():
    for name, monster in {**CHAINS, **NESTS}.items():
        for prefix in PARSERS.values():
            for size in (5_000, 20_000):
                try:
                    parse_source("/a.py", prefix + monster(size))
                    print("accepted", name, size)
                except UnreadableError:
                    pass
    print("done")


def test_code_past_the_limits_cannot_crash_a_thread_with_a_small_stack():
    program = """
import threading
from test_syntax_limits import refuse_all_monsters
threading.stack_size(512 * 1024)
threading.Thread(target=refuse_all_monsters).start()
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent, text=True)
    assert output == "done\n"


@pytest.mark.parametrize(
    ("text", "limit"),
    [("#" * MAX_CODE_SIZE + "\n", "4 MB"), ("t''\n" + "#" * 1_000_000, "1 MB")],
    ids=PARSERS,
)
def test_a_huge_file_is_refused(text, limit):
    with pytest.raises(UnreadableError, match=f"limit of {limit}"):
        parse_source("/a.py", text)


def test_a_walker_with_six_frames_a_level_has_room_and_nothing_stays_changed():
    def depth(node, frames=6):
        if frames > 1:
            return depth(node, frames - 1)
        return 1 + depth(node.left) if isinstance(node, ast.BinOp) else 1

    total = parse_source("/a.py", CHAINS["sum"](MAX_DEPTH - 10)).tree.body[0].value
    before = sys.getrecursionlimit(), threading.stack_size(), threading.active_count()
    assert with_deep_stack(depth, total) == MAX_DEPTH - 10
    assert (sys.getrecursionlimit(), threading.stack_size(), threading.active_count()) == before


def test_endless_recursion_through_c_raises_and_does_not_crash():
    def recurse(value):
        return sorted([value], key=recurse)

    before = sys.getrecursionlimit()
    with pytest.raises(RecursionError):
        with_deep_stack(recurse, 0)
    assert sys.getrecursionlimit() == before


def test_the_limit_stays_raised_until_the_last_thread_is_done():
    entered, other_has_left = threading.Event(), threading.Event()
    other = threading.Thread(target=with_deep_stack, args=[lambda: (entered.set(), other_has_left.wait())])
    before = sys.getrecursionlimit()
    other.start()
    entered.wait()

    def outlive_the_other():
        other_has_left.set()
        other.join()
        return sys.getrecursionlimit()

    assert with_deep_stack(outlive_the_other) >= RECURSION_LIMIT
    assert sys.getrecursionlimit() == before


@pytest.mark.parametrize("receiver", ["main_thread", "current_thread"])
def test_ctrl_c_ends_the_process_whichever_thread_gets_it(receiver):
    program = f"""
from jaxstatic_lint.syntax.stack import with_deep_stack
import signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
def work():
    time.sleep(0.1)
    signal.pthread_kill(threading.{receiver}().ident, signal.SIGINT)
    while True: pass
try:
    with_deep_stack(work)
except KeyboardInterrupt:
    print("interrupted")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30)
    assert done.stdout == "interrupted\n"
