"""Small programs, and a scratch project in which to run the real commands."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))
COMMAND = str(SCRIPTS / "jaxstatic-lint")

CLEAN = "import jax\n\n\n@jax.jit\ndef double(x):\n    return 2 * x\n"
# JXS201 on row 7.
SHAPE = """\
import jax
import jax.numpy as jnp


@jax.jit
def simulate(x, steps):
    return x + jnp.zeros(steps)


simulate(jnp.ones(3), 3)
"""
# JXS301 on row 6.
BRANCH = """\
import jax


@jax.jit
def relu(x):
    if x > 0:
        return x
    return 0
"""
# The warning JXS605 on row 4.
DISCARD = """\
import jax.numpy as jnp

x = jnp.zeros(3)
x.at[0].set(1.0)
"""
# JXS201 on row 7 of the caller, whose last step is row 5 of the helper.
HELPER = """\
import jax.numpy as jnp


def pad(size):
    return jnp.zeros(size)
"""
HARMLESS_HELPER = HELPER.replace("zeros", "asarray")
CALLER = """\
import jax
from helper import pad


@jax.jit
def step(size):
    return pad(size)
"""
BROKEN = "def broken(:\n"


def notebook(*sources):
    """A Markdown cell, then a code cell for each source."""
    code = {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": []}
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Title"]}]
    cells += [{**code, "source": source.splitlines(keepends=True)} for source in sources]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)


def doc_page(name):
    return (REPOSITORY / "docs" / f"{name}.md").read_text(encoding="utf-8")


def doc_example(name, language):
    return re.search(rf"```{language}\n(.*?)```", doc_page(name), re.DOTALL)[1]


def brief(findings):
    return [(finding["filename"], finding["location"]["row"], finding["code"]) for finding in findings]


def one_line_error(done):
    """The message of a run that must have been refused."""
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("jaxstatic-lint: error: ")
    assert done.stderr.count("\n") == 1
    return done.stderr


class Project:
    def __init__(self, scratch):
        self.root = scratch / "project"
        self.root.mkdir()
        self.scratch = scratch
        self.cache = scratch / "cache" / "jaxstatic-lint"
        unwanted = (
            "NO_COLOR",
            "FORCE_COLOR",
            "GITHUB_WORKSPACE",
            "PYTHONUNBUFFERED",
            "PYTHONDONTWRITEBYTECODE",
        )
        self.env = {key: value for key, value in os.environ.items() if key not in unwanted}
        self.env |= {"XDG_CACHE_HOME": str(self.cache.parent), "PYTHONIOENCODING": "utf-8", "TERM": "xterm"}

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def configure(self, settings, folder="."):
        return self.write({f"{folder}/pyproject.toml": f"[tool.jaxstatic-lint]\n{settings}\n"})

    def execute(self, *command, cwd=".", stdin="", env=None):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.root / cwd,
            env=self.env | (env or {}),
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            timeout=600,
        )
        done.stdout, done.stderr = (
            text.decode(errors="surrogateescape") for text in (done.stdout, done.stderr)
        )
        return done

    def run(self, *arguments, **options):
        return self.execute(COMMAND, *arguments, **options)

    def findings(self, *arguments, **options):
        done = self.run("check", "--output-format", "json", *arguments, **options)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def brief(self, *arguments, **options):
        return brief(self.findings(*arguments, **options))

    def flake8(self, *arguments, **options):
        return self.execute(
            sys.executable, "-m", "flake8", "--isolated", "--select=JXS", *arguments, **options
        )

    def startup(self, code):
        """The environment in which each Python process runs `code` first."""
        folder = self.scratch / "startup"
        folder.mkdir(exist_ok=True)
        (folder / "sitecustomize.py").write_text(code)
        return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}

    def sabotage(self, statement):
        """The environment in which the analyser runs `statement` when it comes to a file named `bad*`."""
        return self.startup(
            "import os, signal, sys, time\n"
            "from jaxstatic_lint.analysis.analyser import Analyser\n"
            "analyse = Analyser.analyse\n"
            "def sabotaged(self, path):\n"
            "    if os.path.basename(path).startswith('bad'):\n"
            f"        {statement}\n"
            "    return analyse(self, path)\n"
            "Analyser.analyse = sabotaged\n"
        )

    def imports(self, *command):
        """A run, and every module that any of its processes imported."""
        done = self.execute(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
        rows = (row for row in done.stderr.splitlines() if row.startswith("import time:"))
        return done, {row.rpartition("|")[2].strip() for row in rows}
