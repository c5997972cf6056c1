"""Every way to install and run the linter gives the same findings on all fixtures."""

import json
import random
import shutil
import sys
from importlib.metadata import version

import pytest
from cli_support import CALLER, HELPER, REPOSITORY, SHAPE, Project, notebook
from lsp_support import modern_capabilities, running_editor

from jaxstatic_lint.findings.catalogue import RULES

GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")


def commit(project):
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "test"]):
        assert project.execute(*GIT, *arguments).returncode == 0


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree as it is now, committed or not."""
    copy = Project(tmp_path_factory.mktemp("clone"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, copy.root)
    shutil.copytree(REPOSITORY / "jaxstatic_lint", copy.root / "jaxstatic_lint")
    commit(copy)
    return copy


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fixtures"))
    shutil.copytree(
        REPOSITORY / "fixtures", project.root / "fixtures", ignore=shutil.ignore_patterns("__py*")
    )
    project.write({"app/caller.py": CALLER, "app/helper.py": HELPER, "n.ipynb": notebook(SHAPE)})
    # A hook's environment has no JAX to judge removed names by.
    project.configure(f'jax-version = "{version("jax")}"')
    commit(project)
    return project


@pytest.fixture(scope="module")
def expected(fixtures):
    findings = fixtures.findings("--no-cache", "--jobs", "1")
    assert {finding["code"] for finding in findings} >= set(RULES) - {"JXS901"}
    return findings


def names(project):
    return project.execute("git", "ls-files", "*.py", "*.ipynb").stdout.splitlines()


def test_jobs_order_and_the_cache_change_nothing(fixtures, expected):
    shuffled = names(fixtures)
    random.Random(0).shuffle(shuffled)
    assert fixtures.findings("--no-cache", "--jobs", "3", *shuffled) == expected
    fixtures.findings("--jobs", "2", *shuffled[::2])
    assert fixtures.findings() == expected, "half warm"
    assert fixtures.findings() == expected, "warm"


def test_flake8_agrees(fixtures, expected):
    rows = fixtures.flake8("--jobs=2", "--select=JXS,E999").stdout.splitlines()
    # flake8 reports a syntax error itself, and runs no plugin on that file.
    unparsed = [row for row in rows if " E999 " in row]
    assert [row.split(":")[0] for row in unparsed] == [
        f"./{finding['filename']}" for finding in expected if finding["code"] == "JXS901"
    ]
    rows = [row for row in rows if row not in unparsed]
    wanted = [
        "./{filename}:{location[row]}:{location[column]}: {code} {message}".format(**finding)
        for finding in expected
        if "cell" not in finding and finding["code"] != "JXS901"
    ]
    assert sorted(row.split(" (at ")[0] for row in rows) == sorted(row.split(" (at ")[0] for row in wanted)


@pytest.mark.asyncio
async def test_the_server_agrees(fixtures, expected):
    scripts = [name for name in names(fixtures) if name.endswith(".py")]
    async with running_editor(fixtures, modern_capabilities("utf-32")) as editor:
        for name in scripts:
            editor.open(name)
        await editor.indexed()
        shown = [
            (name, item.range.start.line + 1, item.range.start.character + 1, item.code, item.message)
            for name in scripts
            for item in await editor.diagnostics(name)
            if " (reached from " not in item.message
        ]
    wanted = [finding for finding in expected if "cell" not in finding]
    for (*place, message), finding in zip(shown, wanted, strict=True):
        assert place == [finding["filename"], *finding["location"].values(), finding["code"]]
        assert message.startswith(finding["message"])


def test_pre_commit_agrees(fixtures, clone):
    staged = [name for name in names(fixtures) if name != "app/caller.py"]
    env = {"PRE_COMMIT_HOME": str(fixtures.scratch / "pre-commit")}
    done = fixtures.execute(
        sys.executable, "-m", "pre_commit", "try-repo", clone.root, "--files", *staged, env=env
    )
    assert done.returncode == 1, done.stdout
    _, whole, changed = done.stdout.split("- hook id: ")
    assert whole.startswith("jaxstatic-lint\n")
    assert fixtures.run("check").stdout in whole
    assert fixtures.run("check", *staged).stdout in changed
    assert ("app/caller.py" in whole, "app/caller.py" in changed) == (True, False)
    assert "n.ipynb:cell 2" in changed


def test_installs_without_jax_from_a_wheel_and_from_git(fixtures, expected, clone, tmp_path):
    def succeed(*command):
        done = clone.execute(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    succeed(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone.root)
    succeed(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/jaxstatic-lint"
    pip = (sys.executable, "-m", "pip", "--python", python)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    for requirement in (wheel, f"git+{clone.root.as_uri()}"):
        succeed(*pip, "install", "--no-compile", requirement)
        assert "No module named 'jax'" in clone.execute(python, "-c", "import jax").stderr
        done = fixtures.execute(command, "check", "--no-cache", "--output-format", "json")
        assert json.loads(done.stdout) == expected
        assert succeed(command, "rule", "JXS201").rstrip() == RULES["JXS201"].page().rstrip()
        assert "pygls" in fixtures.execute(command, "server").stderr
        succeed(*pip, "uninstall", "-y", "jaxstatic-lint")
