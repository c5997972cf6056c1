"""A mismatch shows both shapes, and where each size in conflict was set."""

from jaxstatic_lint import check_paths, check_source


def test_a_size_is_traced_to_the_setting_in_another_file(tmp_path):
    (tmp_path / "config.py").write_text("class Config:\n    width = 6\n    heads = 4\n")
    (tmp_path / "main.py").write_text(
        "import jax.numpy as jnp\nfrom config import Config\ncfg = Config()\n"
        "scale = jnp.ones(cfg.heads)\n"
        "jnp.ones((2, cfg.width // 2)) * scale\n"
    )
    (finding,) = check_paths(tmp_path / "main.py").findings
    assert finding.message == "`*` cannot broadcast `f32[2, 3]` with `f32[4]`: `3` against `4` on axis -1"
    steps = [(step.span.filename[-9:], step.span.start.row, step.message) for step in finding.trace]
    assert [step[1:] for step in steps] == [(5, "`3` is `cfg.width // 2`"), (3, "`4` is `cfg.heads`")]
    assert steps[1][0] == "config.py"


def test_one_pair_of_sizes_gives_one_finding():
    source = "import jax.numpy as jnp\nx, y = jnp.ones(3), jnp.ones(4)\nx + y\ny * x\n"
    assert [finding.span.start.row for finding in check_source(source, "main.py").findings] == [3]


def test_x64_tells_widths_apart_unless_another_module_may_have_made_the_array(tmp_path):
    (tmp_path / "tables.py").write_text("import jax.numpy as jnp\nONES = jnp.ones(2)\n")
    start = "import jax, jax.numpy as jnp\njax.config.update('jax_enable_x64', True)\n"
    alone = start + "jax.lax.add(jnp.ones(2, jnp.float32), jnp.ones(2))\n"
    (tmp_path / "main.py").write_text(start + "from tables import ONES\njax.lax.add(ONES, jnp.ones(2))\n")
    assert [finding.code for finding in check_source(alone, "alone.py").findings] == ["JXS802"]
    assert check_paths(tmp_path / "main.py").findings == ()
