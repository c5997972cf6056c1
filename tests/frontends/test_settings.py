import pytest
from cli_support import BRANCH, CALLER, DISCARD, HELPER, SHAPE, one_line_error

from jaxstatic_lint import UsageError, check_paths
from jaxstatic_lint.findings.catalogue import RULES
from jaxstatic_lint.project.selection import enabled_codes
from jaxstatic_lint.project.settings import SettingsFinder

THREE_KINDS = {"branch.py": BRANCH, "discard.py": DISCARD, "shape.py": SHAPE}


def codes(project, **options):
    return [finding.code for finding in check_paths(project.root, **options).findings]


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        ("", {}, ["JXS301", "JXS605", "JXS201"]),
        ('select = ["JXS2", "JXS605"]', {}, ["JXS605", "JXS201"]),
        ('select = ["JXS2"]\nextend-select = ["JXS3"]', {}, ["JXS301", "JXS201"]),
        ("select = []", {}, []),
        ('ignore = ["JXS6"]', {}, ["JXS301", "JXS201"]),
        ('ignore = "jxs605, JXS301"', {}, ["JXS201"]),
        ('select = ["JXS201"]\nignore = ["JXS2"]', {}, ["JXS201"]),
        ('select = ["JXS201"]\nignore = ["JXS201"]', {}, []),
        ('ignore = ["JXS201"]', {"select": ["JXS2"]}, ["JXS201"]),
        ('ignore = ["JXS201"]', {"ignore": ["JXS3"]}, ["JXS605"]),
        ('select = ["JXS201", "JXS301"]', {"ignore": "JXS2"}, ["JXS301"]),
        ('per-file-ignores = { "s*.py" = ["JXS2"], "branch.py" = ["JXS2"] }', {}, ["JXS301", "JXS605"]),
    ],
)
def test_choice_of_rules(project, settings, options, expected):
    assert codes(project.write(THREE_KINDS).configure(settings), **options) == expected


def test_a_rule_that_is_off_by_default_needs_selecting(monkeypatch):
    monkeypatch.setitem(RULES, "JXS604", RULES["JXS604"]._replace(on_by_default=False))
    assert "JXS604" not in enabled_codes(None, (), ())
    assert "JXS604" in enabled_codes(["JXS6"], (), ())
    assert enabled_codes(None, ["JXS604"], ()) == enabled_codes(None, (), ()) | {"JXS604"}


def test_unreadable_files_are_reported_unless_ignored():
    assert enabled_codes(["JXS201"], (), ()) == {"JXS201", "JXS901"}
    assert enabled_codes(["JXS201"], (), ["JXS901"]) == {"JXS201"}


def test_each_file_gets_the_nearest_table_from_any_working_directory(project):
    project.write({f"{folder}/{name}": text for folder in "abc" for name, text in THREE_KINDS.items()})
    project.configure('select = ["JXS201"]').configure('select = ["JXS301"]', "b")
    project.write({"c/pyproject.toml": '[project]\nname = "c"\ndependencies = ["jaxstatic-lint"]\n'})
    assert project.brief() == [
        ("a/shape.py", 7, "JXS201"),
        ("b/branch.py", 6, "JXS301"),
        ("c/shape.py", 7, "JXS201"),
    ]
    assert project.brief("../a", cwd="b") == [("../a/shape.py", 7, "JXS201")]


def test_per_file_ignores_cover_a_folder(project):
    project.write({"tests/deep/shape.py": SHAPE, "src/shape.py": SHAPE})
    project.configure('[tool.jaxstatic-lint.per-file-ignores]\n"tests/*" = ["JXS201"]')
    assert project.brief() == [("src/shape.py", 7, "JXS201")]


def test_source_roots_make_imports_resolve(project):
    project.write({"apps/caller.py": CALLER, "lib/helper.py": HELPER})
    assert project.brief() == []
    project.configure('source-roots = ["lib"]')
    assert project.brief(cwd="apps") == [("caller.py", 7, "JXS201")]


def test_an_installed_wrapper_can_be_declared_jit_like(project):
    project.write(
        {"model.py": BRANCH.replace("import jax", "import turbo").replace("jax.jit", "turbo.compile")}
    )
    assert project.brief() == []
    project.configure('jit-wrappers = ["turbo.compile"]')
    assert project.brief() == [("model.py", 6, "JXS301")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("selct = []", "unknown key `selct`; did you mean `select`?"),
        ("per_file_ignores = {}", "did you mean `per-file-ignores`?"),
        ("zzz = 1", "the keys are select,"),
        ('ignore = ["JXS210"]', "ignore: unknown rule code `JXS210`; did you mean `JXS201`?"),
        ('select = ["traced-shape"]', "did you mean `JXS201`?"),
        ("select = [201]", "select: expected a list of strings"),
        ("exclude = true", "exclude: expected a list of strings"),
        ('per-file-ignores = { "!a.py" = ["JXS2"] }', "`!a.py` starts with `!`"),
        ('per-file-ignores = ["a.py"]', "per-file-ignores: expected a table"),
        ('per-file-ignores = { "a.py" = ["E501"] }', "unknown rule code `E501`"),
        ('source-roots = ["nowhere"]', "`nowhere` is not a folder"),
        ('jit-wrappers = ["jit"]', "`jit` is not a full dotted name"),
        ("select = [", "not valid TOML"),
        ("[tool.jaxstatic_lint]", "did you mean [tool.jaxstatic-lint]?"),
    ],
)
def test_a_mistake_is_named_with_its_file(project, settings, expected):
    with pytest.raises(UsageError) as caught:
        check_paths(project.configure(settings).root)
    assert str(caught.value).startswith(str(project.root / "pyproject.toml"))
    assert expected in str(caught.value)


def test_the_command_refuses_bad_settings_in_one_line(project):
    assert "did you mean `ignore`?" in one_line_error(project.configure("ignored = []").run("check"))


def test_another_tool_s_broken_file_is_not_our_concern(project):
    assert codes(project.write({"pyproject.toml": "[tool.other\n", "shape.py": SHAPE})) == ["JXS201"]


SETTINGS = '# Zoë\n[tool.jaxstatic-lint]\nselect = [\n\t"JXS201",\n]\nexclude = ["build"]\n'


@pytest.mark.parametrize(
    "content",
    [
        SETTINGS.encode("utf-8-sig"),
        SETTINGS.encode("utf-16"),
        SETTINGS.encode("latin-1"),
        SETTINGS.replace("\n", "\r\n").encode(),
        SETTINGS.replace("\n", "\r").encode(),
        SETTINGS.replace("# ", "\f\n# ").encode(),
        SETTINGS.rstrip().encode(),
        SETTINGS.replace('"build"', "'.\\build\\'").encode(),
        SETTINGS.replace('"build"', '"./build/"').encode(),
    ],
    ids=["bom", "utf-16", "latin-1", "crlf", "cr", "form-feed", "no-newline", "backslashes", "dot-slash"],
)
def test_settings_as_people_save_them(project, content):
    project.write({"pyproject.toml": content})
    settings = SettingsFinder().for_folder(str(project.root))
    assert settings.codes == {"JXS201", "JXS901"}
    assert settings.excludes(str(project.root / "build" / "a.py"))
    assert not settings.excludes(str(project.root / "a.py"))
