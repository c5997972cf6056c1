import math

import jax
import jax.scipy.special
import numpy as np
import pytest

from jaxstatic_lint.rules.advice.twins import MATH, MATH_ARITY


@pytest.mark.parametrize("name", MATH)
def test_a_twin_gives_what_math_gives(name):
    samples = [(7, 4), (-7, 4), (2, -1)] if MATH_ARITY.get(name) == 2 else [(0.5,), (-0.5,), (2.5,)]
    compared = 0
    for sample in samples:
        try:
            expected = getattr(math, name)(*sample)
        except ValueError:
            continue
        np.testing.assert_allclose(eval(MATH[name], {"jax": jax})(*sample), expected, rtol=1e-5)
        compared += 1
    assert compared
