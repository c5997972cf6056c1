"""Reads a prelude and expressions as JSON, runs each on JAX with two devices, and prints what came of it."""

import json
import sys
import warnings
from contextlib import redirect_stdout

import jax


def outcome(expression, variables):
    try:
        with redirect_stdout(sys.stderr):
            leaves = jax.tree.leaves(jax.block_until_ready(eval(expression, variables)))
    except Exception as error:
        return {"raised": [kind.__name__ for kind in type(error).__mro__], "message": str(error)[:200]}
    types = [leaf if isinstance(leaf, jax.ShapeDtypeStruct) else jax.typeof(leaf) for leaf in leaves]
    return {"leaves": [[list(found.shape), str(found.dtype)] for found in types]}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jax.config.update("jax_num_cpu_devices", 2)
    prelude, expressions = json.load(sys.stdin)
    variables = {}
    exec(prelude, variables)
    json.dump({expression: outcome(expression, variables) for expression in expressions}, sys.stdout)
