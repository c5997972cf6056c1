import pytest
from fix_support import fixed, repair, run

HEAD = """from functools import partial
import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
x = jnp.ones(4)
times = 3
OUT = jax.ShapeDtypeStruct((4,), jnp.float32)
ALL = pl.BlockSpec((4,), lambda: (0,))
"""
KERNEL = "def kernel({}):\n    o_ref[...] = sum(x_ref[...] for _ in range({}))\n"


def bind(operand="times + 0", name="n", related="kernel"):
    return repair("bind-operand", operand, name=name, related=related)


def program(launch, signature="x_ref, n, o_ref", count="n"):
    return HEAD + KERNEL.format(signature, count) + launch.replace("OPTIONS", "out_shape=OUT, interpret=True")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "y = pl.pallas_call(kernel, OPTIONS)(x, times + 0)",
            "y = pl.pallas_call(partial(kernel, n=times + 0), OPTIONS)(x)",
        ),
        (
            "y = pl.pallas_call(\n  kernel,  # k\n  in_specs=[ALL, None], OPTIONS,\n)"
            "(\n  x,\n  times + 0,\n)",
            "y = pl.pallas_call(\n  partial(kernel, n=times + 0),  # k\n  in_specs=[ALL], OPTIONS,\n)"
            "(\n  x,\n)",
        ),
        (
            "call = pl.pallas_call(kernel, OPTIONS)\ny = call(x, times + 0)",
            "call = pl.pallas_call(partial(kernel, n=times + 0), OPTIONS)\ny = call(x)",
        ),
    ],
)
def test_an_operand_is_bound_to_the_kernel(before, after):
    result = fixed(program(before), bind())
    assert result == program(after, "x_ref, o_ref, *, n")
    assert run(result)["y"].tolist() == [3] * 4


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x_ref, n: int, o_ref, *scratch", "x_ref, o_ref, *scratch, n: int"),
        ("x_ref, n, o_ref, *, k=1", "x_ref, o_ref, *, k=1, n"),
        ("\n    x_ref,\n    n,\n    o_ref,\n", "\n    x_ref,\n    o_ref,\n    *,\n    n,\n"),
        ("\n    x_ref, n, o_ref\n", "\n    x_ref, o_ref, *, n\n"),
    ],
)
def test_the_parameter_becomes_keyword_only_and_is_no_longer_loaded(before, after):
    result = fixed(program("y = pl.pallas_call(kernel, OPTIONS)(x, times + 0)", before, "n[...]"), bind())
    assert KERNEL.format(after, "n") in result
    assert run(result)["y"].tolist() == [3] * 4


def test_several_operands_join_an_existing_partial():
    launch = "y = pl.pallas_call(partial(kernel, k=1), OPTIONS)(10, x, times + 0)"
    repairs = [bind(related="partial("), bind("10", "m", "partial(")]
    result = fixed(program(launch, "m, x_ref, n, o_ref, *, k", "m - n - k"), *repairs)
    assert "partial(kernel, k=1, m=10, n=times + 0)" in result
    assert run(result)["y"].tolist() == [6] * 4


@pytest.mark.parametrize(
    "launch",
    [
        "pl.pallas_call(kernel, OPTIONS)(x, times + 0)\nother = (kernel)",
        "pl.pallas_call(kernel, in_specs=specs, OPTIONS)(x, times + 0)",
        "pl.pallas_call(kernel, input_output_aliases={0: 0}, OPTIONS)(x, times + 0)",
        "pl.pallas_call(kernel, OPTIONS)(*xs, times + 0)",
        "call = pl.pallas_call(kernel, OPTIONS)\ntimes = 4\ncall(x, times + 0)",
        "call = pl.pallas_call(kernel, OPTIONS)\ncall(x, times + 0)\ncall(x, 5)",
    ],
)
def test_no_fix_where_other_code_would_break(launch):
    assert fixed(program(launch), bind()) is None
