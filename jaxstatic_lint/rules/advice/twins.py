"""The JAX function that computes what one of `math`, NumPy or SciPy does."""

from __future__ import annotations

from jaxstatic_lint.tracing.table import FUNCTIONS

_SAME_NAME = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot fabs fmod copysign "
    "degrees radians isnan isinf isfinite gcd lcm"
)
#: `math.remainder` and `math.isclose` are missing because `jnp`'s of the same name differ from them.
MATH = {
    **{name: f"jax.numpy.{name}" for name in _SAME_NAME.split()},
    **{f"a{name}": f"jax.numpy.arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: f"jax.scipy.special.{name}" for name in ("erf", "erfc", "gamma")},
    "lgamma": "jax.scipy.special.gammaln",
    "pow": "jax.numpy.float_power",
}
#: How many arguments the twin takes, where that is not one.
MATH_ARITY = dict.fromkeys(("hypot", "fmod", "copysign", "gcd", "lcm", "atan2", "pow"), 2)


def twin_of(name: str, arguments: int) -> str | None:
    if name.startswith("math."):
        short = name.removeprefix("math.")
        return MATH.get(short) if arguments == MATH_ARITY.get(short, 1) else None
    return f"jax.{name}" if f"jax.{name}" in FUNCTIONS else None
