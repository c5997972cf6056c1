import sys

from cli_support import BROKEN, CALLER, CLEAN, HARMLESS_HELPER, HELPER, SHAPE


def places(done):
    assert done.stderr == ""
    return [" ".join(row.split(" ")[:2]) for row in done.stdout.splitlines()]


def test_the_plugin_is_on_by_default(project):
    done = project.write({"a.py": SHAPE}).execute(sys.executable, "-m", "flake8", "--isolated")
    assert (done.returncode, places(done)) == (1, ["./a.py:7:26: JXS201"])


def test_stdin_is_analysed_and_not_the_copy_on_disk(project):
    project.write({"caller.py": CLEAN, "helper.py": HELPER})
    assert places(project.flake8("-", stdin=SHAPE)) == ["stdin:7:26: JXS201"]
    done = project.flake8("--stdin-display-name", "caller.py", "-", stdin=CALLER)
    assert done.stdout.startswith("caller.py:7:")
    assert done.stdout.endswith("(at helper.py:5:22)\n")


def test_our_settings_apply(project):
    project.write(dict.fromkeys(["a.py", "b.py", "c.py"], SHAPE))
    project.configure('exclude = ["a.py"]\nper-file-ignores = { "b.py" = ["JXS201"] }')
    assert places(project.flake8()) == ["./c.py:7:26: JXS201"]


def test_a_rule_that_is_off_by_default_needs_its_whole_code(project):
    env = project.write({"a.py": SHAPE}).startup(
        "from jaxstatic_lint.findings.catalogue import RULES\n"
        "RULES['JXS201'] = RULES['JXS201']._replace(on_by_default=False)\n"
    )
    assert places(project.flake8(env=env)) == []
    assert places(project.flake8("--extend-select=JXS201", env=env)) == ["./a.py:7:26: JXS201"]


def test_trouble_with_one_file_never_ends_the_run(project):
    project.write(
        {"a.py": SHAPE, "bad.py": SHAPE, "caller.py": CALLER, "helper.py": BROKEN, "sub/b.py": CLEAN}
    )
    done = project.configure("selct = []", "sub").flake8(env=project.sabotage("raise KeyError('oops')"))
    assert places(done) == ["./a.py:7:26: JXS201", "./bad.py:1:1: JXS901", "./sub/b.py:1:1: JXS901"]
    assert "internal fault: KeyError('oops')" in done.stdout
    assert "did you mean `select`?" in done.stdout


def test_a_second_run_in_one_process_sees_edits(project):
    project.write({"caller.py": CALLER, "helper.py": HARMLESS_HELPER})
    script = (
        "import pathlib\nfrom flake8.main.cli import main\n"
        "first = main(['--select=JXS', '--jobs=1'])\n"
        f"pathlib.Path('helper.py').write_text({HELPER!r})\n"
        "print(first, main(['--select=JXS', '--jobs=1']))\n"
    )
    assert project.execute(sys.executable, "-c", script).stdout.endswith("\n0 1\n")
