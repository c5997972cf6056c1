import re
import sys

from cli_support import SHAPE, doc_example, doc_page

import jaxstatic_lint
from jaxstatic_lint.project.settings import KEYS, SettingsFinder


def test_the_page_and_the_help_list_the_same_flags(project):
    def flags(text):
        return set(re.findall(r"--[a-z][a-z-]+", text)) - {"--help"}

    assert flags(doc_page("command-line")) == flags(project.run("check", "--help").stdout)


def test_every_setting_is_listed_and_the_example_is_valid(project):
    assert tuple(re.findall(r"^\| `([a-z-]+)` \|", doc_page("configuration"), re.MULTILINE)) == KEYS
    project.write({"pyproject.toml": doc_example("configuration", "toml"), "lib/a.py": ""})
    assert "JXS105" not in SettingsFinder().for_folder(str(project.root)).codes


def test_the_example_baseline_hides_its_finding(project):
    project.write(
        {"b.json": doc_example("configuration", "json"), "src/sim.py": SHAPE.replace("return x +", "trail =")}
    )
    assert (len(project.findings()), project.findings("--baseline", "b.json")) == (1, [])


def test_the_api_page_covers_the_public_names_and_its_example_runs(project):
    assert sorted(re.findall(r"^## `(\w+)", doc_page("python-api"), re.MULTILINE)) == jaxstatic_lint.__all__
    code = doc_example("python-api", "python")
    assert project.execute(sys.executable, "-c", code).stdout == code.rpartition("# ")[2]
