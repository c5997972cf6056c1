"""Seeded calls of transforms on random trees, of which about half break a contract."""

import random

LEAVES = ("0", "0.0", "True", "s", "x", "y", "m", "two", "half", "ints", "np.ones(4)", "jnp.array(0)")
ARRAYS = ("x", "y", "m", "two", "half", "ints")


def tree(rng, leaves, depth=2):
    if depth == 0 or rng.random() < 0.45:
        return rng.choice(leaves)
    return (
        rng.choice(("({}, {})", "[{}, {}]", "Pair({}, {})", "dict(q={}, p={})")),
        *(tree(rng, leaves, depth - 1) for _ in "ab"),
    )


def mutated(rng, original, leaves, rate=0.2):
    if rng.random() < rate:
        return tree(rng, (*leaves, "None"), 1)
    if isinstance(original, str):
        return original
    return (original[0], *(mutated(rng, part, leaves, rate) for part in original[1:]))


def spelt(node, change=lambda leaf: leaf):
    return (
        change(node) if isinstance(node, str) else node[0].format(*(spelt(part, change) for part in node[1:]))
    )


def call(rng):
    first, arrays = tree(rng, LEAVES), tree(rng, ARRAYS, 1)
    one, other = spelt(first), spelt(mutated(rng, first, LEAVES))
    axes = spelt(arrays, lambda leaf: rng.choice(("0", "0", "-1", "1", "None")))
    step = f"jax.tree.map(lambda leaf: leaf * {rng.choice(('2', '0.5', 's', 'half[0]'))}, c)"
    return rng.choice(
        (
            f"lax.scan(lambda c, v: ({other}, (c, v)), {one}, {spelt(arrays)})",
            f"lax.scan(lambda c, v: ({step}, c), {one}, None, length=2)",
            f"lax.while_loop(lambda c: False, lambda c: {other}, {one})",
            f"lax.cond(s > 0, lambda: {one}, lambda: {other})",
            f"vmap(lambda a: a, ({axes},), {rng.choice(('0', '1', '-1'))})({spelt(arrays)})",
            f"grad(lambda a: {rng.choice(('s', 's', 's', 'x', '0'))})({one})",
            f"jax.tree.map(lambda a, b: b, {one}, {other})",
        )
    )


def calls(seed, count):
    """Each is only traced, which is quick."""
    rng = random.Random(seed)
    return [f"jax.eval_shape(lambda: {call(rng)})" for _ in range(count)]
