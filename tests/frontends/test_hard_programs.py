"""Programs that would hang or crash a careless analyser end normally, in the command and in flake8."""

from cli_support import BRANCH

DOUBLING = "".join(f"def f{n}(x):\n    return f{n + 1}([x]) + f{n + 1}((x,))\n" for n in range(40))
ANALYSED = {
    "doubling.py": f"{DOUBLING}jax.jit(f0)(1.0)\n",
    "long_loop.py": "for i in range(10**9):\n    total = [0] * 10**9\n",
    "endless.py": "def spin():\n    while True:\n        pass\n",
    "huge_numbers.py": "n = 10**10**10\nm = 1 << 10**12\ns = 'a' * 10**12\nt = f'{1:1000000000000}'\n",
    "cycle_a.py": "from cycle_b import *\nfrom cycle_b import b\na = b\n",
    "cycle_b.py": "from cycle_a import *\nfrom cycle_a import a\nb = a\n",
}
# Here the finding lies beyond the long construct, so the analysis must get through it.
JITTED = "import jax\n@jax.jit\ndef f(x, mode):\n"
LONG = {
    "sum.py": f"{JITTED}    y = x{' + 1' * 1000}\n    return int(y)\n",
    "chain.py": f"{JITTED}    n = 499\n    if n < 0: pass\n"
    + "".join(f"    elif n == {n}: {'int(x)' if n == 499 else 'pass'}\n" for n in range(500)),
}
REFUSED = {"brackets.py": "x = " + "[" * 5000 + "]" * 5000, "long_sum.py": "x = 1" + " + 1" * 20_000}


def test_the_command_analyses_them_or_says_why_not(project):
    project.write({name: BRANCH + text for name, text in ANALYSED.items()} | LONG | REFUSED)
    assert sorted((name, code) for name, _, code in project.brief()) == sorted(
        [
            *((name, "JXS301") for name in ANALYSED),
            *((name, "JXS302") for name in LONG),
            *((name, "JXS901") for name in REFUSED),
        ]
    )


def test_flake8_survives_importing_them(project):
    programs = ANALYSED | LONG | REFUSED
    uses = "".join(f"import {name[:-3]}\n{name[:-3]}.f(1.0, 0)\n" for name in programs)
    done = project.write({**programs, "main.py": BRANCH + uses}).flake8("main.py")
    assert done.stderr == ""
    assert [row.split(" ")[:2] for row in done.stdout.splitlines()] == [["main.py:6:8:", "JXS301"]]


def test_the_far_end_of_a_long_chain_of_imports_is_seen(project):
    layers = {f"layer{n}.py": f"import layer{n + 1}\nSHAPE = layer{n + 1}.SHAPE\n" for n in range(100)}
    use = "import jax\nimport layer0\njax.jit(lambda shape: 1, static_argnums=0)(layer0.SHAPE)\n"
    project.write({**layers, "layer100.py": "SHAPE = [2, 3]\n", "train.py": use})
    assert project.brief("train.py") == [("train.py", 3, "JXS101")]


def test_an_import_cycle_reads_the_same_from_wherever_it_is_entered(project):
    model = "import jax\nfrom zoo import keep\n@keep\n@jax.jit\ndef step(x):\n    return int(x)\n"
    project.write(
        {
            "zoo/__init__.py": "def keep(f):\n    return f\nfrom zoo import a, b\nSTEPS = [a.step, b.step]\n",
            "zoo/a.py": "import jax\nfrom zoo import keep\nstep = keep(jax.jit(abs, static_argnums=0))\n",
            "zoo/b.py": model,
            "zuse.py": "import zoo\nzoo.STEPS[0]([1])\n",
        }
    )
    together = project.brief("--jobs", "1", "--no-cache", "zoo/a.py", "zoo/b.py", "zuse.py")
    assert together == [("zoo/b.py", 6, "JXS302"), ("zuse.py", 2, "JXS101")]
    assert project.brief("zoo/b.py") + project.brief("zuse.py") == together
