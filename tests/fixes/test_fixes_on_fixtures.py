"""From the rule to JAX: a fixture that gets a fix runs once it is fixed."""

import runpy
import shutil
import sys

import pytest
from fixture_files import Fixture, all_fixtures

from jaxstatic_lint import check_paths
from jaxstatic_lint.frontends.cli import main

FIXABLE_RULES = {
    "JXS803",
    "JXS101",
    "JXS102",
    "JXS103",
    "JXS104",
    "JXS105",
    "JXS201",
    "JXS301",
    "JXS401",
    "JXS501",
    "JXS701",
    "JXS704",
}


@pytest.fixture
def run_on_jax(tmp_path, monkeypatch):
    def run(script):
        monkeypatch.syspath_prepend(script.parent)
        runpy.run_path(str(script), run_name="__main__")

    yield run
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.parametrize("code", sorted({fixture.code for fixture in all_fixtures()}))
def test_fixed_fixtures_are_silent_and_run(code, tmp_path, run_on_jax):
    originals = [fixture for fixture in all_fixtures("faulty") if fixture.code == code]
    fixable = [item for item in originals if any(finding.fix for finding in check_paths(item.path).findings)]
    assert fixable or code not in FIXABLE_RULES
    for original in fixable:
        copy = Fixture(tmp_path / original.path.name)
        (shutil.copytree if original.path.is_dir() else shutil.copy)(original.path, copy.path)
        command = ["check", "--no-cache", "--fix", "--unsafe-fixes", "--error-on-warning", str(copy.path)]
        assert main(command) == 0, original.id
        run_on_jax(copy.script)
