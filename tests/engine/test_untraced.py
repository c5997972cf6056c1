"""Results that stay concrete, and settings that switch tracing off, against the installed JAX."""

import pkgutil
import subprocess
import sys

import jax
import pytest

from jaxstatic_lint import check_paths
from jaxstatic_lint.libraries.jax.independence import FLAT, UNREAD

SHAPES = ([(3,), ()], [(3,)], [(3, 3)], [(3,), (3,)], [(3, 3), (3, 3)], [(3,)] * 3)
#: The size of its result depends on values, so it cannot be probed abstractly.
NEED_VALUES = ("argwhere",)


def concrete_results(function, position, transform, arrays):
    found = []

    def probe(x):
        results = jax.tree.leaves(function(*arrays[:position], x, *arrays[position + 1 :]))
        found.extend(not isinstance(result, type(x)) for result in results)
        return 0.0

    jax.vmap(probe)(arrays[position][None]) if transform == "vmap" else jax.vjp(probe, arrays[position])
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "position", "transform"),
    [
        (name, position, transform)
        for table, transform in ((UNREAD, "vmap"), (FLAT, "vjp"))
        for name, positions in table.items()
        for position in positions
        if not name.startswith("jax.Array.") and not name.endswith(NEED_VALUES)
    ],
)
def test_a_listed_argument_leaves_a_result_concrete(name, position, transform):
    function, found = pkgutil.resolve_name(name), []
    for shapes in SHAPES:
        try:
            jax.eval_shape(
                lambda *arrays: found.extend(concrete_results(function, position, transform, arrays)),
                *(jax.ShapeDtypeStruct(shape, "float32") for shape in shapes),
            )
        except (TypeError, ValueError, IndexError):
            continue
        if any(found):
            break
    assert any(found)


BRANCHES = "\nimport jax\njax.jit(lambda x: x if x > 0 else -x)(1.0)\n"


@pytest.mark.parametrize(
    ("setting", "codes"),
    [
        ('os.environ["JAX_DISABLE_JIT"] = "True"', []),
        ('os.environ.setdefault("JAX_DISABLE_JIT", "1")', []),
        ('os.environ.update({"JAX_DISABLE_JIT": "1"})', []),
        ('os.environ.update(JAX_DISABLE_JIT="1")', []),
        ('os.environ["JAX_DISABLE_JIT"] = "0"', ["JXS301"]),
        ('os.environ["JAX_ENABLE_X64"] = "1"', ["JXS301"]),
    ],
)
def test_the_environment_switches_jit_off(setting, codes, tmp_path):
    (tmp_path / "main.py").write_text(f"import os\n{setting}{BRANCHES}")
    assert [finding.code for finding in check_paths(tmp_path).findings] == codes


def test_jax_reads_that_variable():
    program = f'import os\nos.environ["JAX_DISABLE_JIT"] = "True"{BRANCHES}'
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
