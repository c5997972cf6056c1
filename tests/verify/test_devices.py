"""A program that was written for several devices gets them."""

import pytest
from verify_support import Program, outcomes

FAULT = "jax.jit(lambda n: jnp.zeros(n))(2)"


@pytest.mark.parametrize(
    ("need", "count"),
    [
        ("jax.make_mesh((2, 3), ('x', 'y'))", 6),
        ("np.array(jax.devices()).reshape(2, 2)", 4),
        ("jax.pmap(jnp.sin, in_axes=1)(jnp.ones((5, 3)))", 3),
        ("assert jax.device_count() == 4", 4),
        ("jax.devices()[1]", 8),
    ],
)
def test_the_run_is_repeated_with_as_many_as_it_takes(verify, need, count):
    [verdict] = verify(Program("main.py", f"{need}\n{FAULT}\n").finding("JXS201", "jnp.zeros(n)"))
    assert outcomes([verdict]) == ["confirmed observed"]
    assert verdict.reproducer == f"XLA_FLAGS=--xla_force_host_platform_device_count={count} python main.py"


def test_a_program_that_is_content_with_one_gets_one(verify):
    program = Program("main.py", f"assert jax.device_count() == 1\n{FAULT}\n")
    assert verify(program.finding("JXS201", "jnp.zeros(n)"))[0].reproducer == "python main.py"


def test_the_want_of_devices_confirms_no_finding(verify):
    call = "jax.pmap(jnp.sin)(jnp.ones(2))"
    [verdict] = verify(Program("main.py", call).finding("JXS703", call, raises=("ValueError",)))
    assert verdict.name not in ("confirmed", "inconclusive")
