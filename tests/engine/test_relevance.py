"""Files that have nothing to do with JAX are not analysed, and those that reach it through others are."""

from jaxstatic_lint.analysis.analyser import Analyser, Options

KERNEL = "import jax\n\n@jax.jit\ndef scale(x, mode):\n    return x\n"
CALLER = "from shop import run\n\nrun('fast')\n"


def write_project(root, kernel):
    files = {
        "main.py": CALLER,
        "shop/__init__.py": "from .tools import run\n",
        "shop/tools/__init__.py": "from .runner import run\n",
        "shop/tools/runner.py": "def run(mode):\n    from ..kernel import scale\n    scale(1.0, mode)\n",
        "shop/kernel.py": kernel,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return str(root / "main.py")


def test_a_file_that_never_names_jax_reaches_it_through_its_imports(tmp_path):
    report = Analyser(Options()).analyse(write_project(tmp_path, KERNEL))
    assert [finding.code for finding in report.findings] == ["JXS104"]


def test_a_skipped_file_is_analysed_once_an_import_starts_to_use_jax(tmp_path):
    analyser = Analyser(Options())
    main = write_project(tmp_path, "def scale(x, mode):\n    return x\n")
    report = analyser.analyse(main)
    assert report.findings == ()
    assert str(tmp_path / "shop" / "kernel.py") in report.dependencies

    analyser.set_content(str(tmp_path / "shop" / "kernel.py"), KERNEL)
    assert [finding.code for finding in analyser.analyse(main).findings] == ["JXS104"]
