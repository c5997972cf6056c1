import json
import os
import shutil
from pathlib import Path

import pytest
from cli_support import CALLER, HELPER, SCRIPTS, SHAPE, doc_example


@pytest.mark.skipif(not shutil.which("nvim"), reason="nvim is not on PATH")
def test_real_neovim_with_the_documented_set_up(project):
    source = SHAPE.replace("    return", '    "naïve 😀 λ"; return')
    project.write({"a.py": source, "caller.py": CALLER, "helper.py": HELPER, "pyproject.toml": ""})
    project.write({"init.lua": doc_example("editors", "lua")})
    env = {f"XDG_{kind}_HOME": str(project.scratch / kind) for kind in ("CONFIG", "DATA", "STATE")}
    env["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    script = Path(__file__).with_name("neovim_session.lua")
    done = project.execute("nvim", "--headless", "-u", "init.lua", "-l", script, env=env)
    assert done.returncode == 0, done.stderr
    assert json.loads(project.read("seen.json")) == {
        "diagnostics": [["JXS201", "steps"]],
        "hints": ["traced", "traced"],
        "hover": "`steps` is **traced** here:",
        "mirrors": [["JXS201", "size"]],
    }
    assert project.read("a.py") == project.run("check", "-", "--fix", "--unsafe-fixes", stdin=source).stdout
