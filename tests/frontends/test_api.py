import gc
import sys
import threading

import pytest
from cli_support import BRANCH, CALLER, HARMLESS_HELPER, HELPER, SHAPE

import jaxstatic_lint
from jaxstatic_lint import UsageError, check_paths, check_source
from jaxstatic_lint.analysis.session import Session


def codes(result):
    return [finding.code for finding in result.findings]


def test_the_public_names_load_on_first_use(project):
    _, modules = project.imports(sys.executable, "-c", "import jaxstatic_lint")
    assert [name for name in modules if name.startswith("jaxstatic_lint")] == ["jaxstatic_lint"]
    assert [
        getattr(jaxstatic_lint, name).__name__ for name in jaxstatic_lint.__all__
    ] == jaxstatic_lint.__all__
    assert not hasattr(jaxstatic_lint, "check_files")


def test_check_source_resolves_imports_and_settings_from_its_filename(project):
    path = project.write({"helper.py": HELPER}).root / "unsaved.py"
    result = check_source(CALLER, path)
    (finding,) = result.findings
    assert result.lines[finding.span] == "    return pad(size)"
    assert finding.last_step.filename == str(project.root / "helper.py")
    assert codes(check_source(CALLER.encode(), path, ignore=["JXS201"])) == []
    project.configure('exclude = ["unsaved.py"]')
    assert check_source(CALLER, path).files == ()


def test_check_paths_reports_progress_and_leaves_the_process_as_it_was(project):
    project.write({"a.py": SHAPE, "b.py": BRANCH})
    calls = []
    before = gc.get_threshold(), sys.getrecursionlimit()
    assert codes(check_paths(project.root, progress=lambda *call: calls.append(call))) == ["JXS201", "JXS301"]
    assert calls == [(1, 2), (2, 2)]
    assert (gc.get_threshold(), sys.getrecursionlimit()) == before
    with pytest.raises(UsageError, match="no such file"):
        check_paths(project.root / "nowhere")


def test_workers_are_spawned_where_forking_is_unsafe(project):
    project.write({"a.py": SHAPE, "b.py": BRANCH, "c.py": SHAPE}).configure('exclude = ["c.py"]')
    results = []
    thread = threading.Thread(target=lambda: results.append(check_paths(project.root, jobs=2)))
    thread.start()
    thread.join()
    assert results == [check_paths(project.root)]
    assert codes(results[0]) == ["JXS201", "JXS301"]


def test_a_session_follows_buffers_the_disk_and_the_settings(project):
    project.write({"caller.py": CALLER, "helper.py": HELPER})
    caller, helper = str(project.root / "caller.py"), str(project.root / "helper.py")
    session = Session()
    assert helper in session.check(caller).dependencies
    session.set_content(helper, HARMLESS_HELPER)
    assert codes(session.check(caller)) == []
    project.configure('jit-wrappers = ["turbo.jit"]')
    session.refresh()
    assert codes(session.check(caller)) == [], "the buffer must outlive a change of settings"
    session.set_content(helper, None)
    assert codes(session.check(caller)) == ["JXS201"]
    project.configure('ignore = ["JXS201"]')
    session.refresh()
    assert codes(session.check(caller)) == []
