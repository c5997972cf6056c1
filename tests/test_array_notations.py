"""The models of einops and of jaxtyping agree with those libraries on generated patterns and shapes."""

import random
from types import SimpleNamespace

import einops
import jax
import jax.numpy as jnp
import jaxtyping
import numpy as np

from jaxstatic_lint import check_source


def findings_by_function(prelude, bodies, folder):
    """Each body is a function of its own, so that one's fault hides no other's."""
    source = prelude + "".join(f"def case_{n}():\n    {body}\n" for n, body in enumerate(bodies))
    lines = source.splitlines()
    result = check_source(source, folder / "generated.py")
    assert result.failures == ()
    found = {}
    for finding in result.findings:
        head = next(line for line in lines[finding.span.start.row - 1 :: -1] if line.startswith("def case_"))
        found.setdefault(int(head[9:-3]), finding)
    return found


def grouped(rng, names):
    names, groups = list(names), []
    while names:
        count = rng.choice((1, 1, 1, 2))
        group, names = names[:count], names[count:]
        groups += [group, []] if rng.random() < 0.07 else [group]
    return groups


def spelt(groups):
    return " ".join(
        group[0] if len(group) == 1 else f"({' '.join(group)})" if group else "1" for group in groups
    )


def ones(rng, shape):
    """Now and then, of a wrong shape."""
    shape = list(shape)
    if shape and rng.random() < 0.2:
        shape[rng.randrange(len(shape))] += 1
    return f"jnp.ones({tuple(shape + [2] * (rng.random() < 0.07))})"


def einops_call(rng):
    lengths = {name: rng.randint(1, 4) for name in ("a", "b", "rows", "d2")}
    names = rng.sample(sorted(lengths), rng.randint(1, 4))
    kind = rng.choice(("rearrange", "reduce", "repeat", "einsum", "pack", "parse_shape"))
    batch = [2, 3][: rng.randint(0, 2)] if rng.random() < 0.3 else None
    dots = [] if batch is None else ["..."]
    if kind == "einsum":
        terms = [rng.sample(names, rng.randint(1, len(names))) for _ in range(2)]
        operands = ", ".join(ones(rng, (batch or []) + [lengths[name] for name in term]) for term in terms)
        inputs = ", ".join(" ".join(dots + term) for term in terms)
        return f"einops.einsum({operands}, '{inputs} -> {' '.join(rng.sample(names, 1) + dots)}')"
    if kind == "pack":
        operands = ", ".join(ones(rng, [2, *rng.sample((2, 3), rng.randint(0, 2)), 5]) for _ in range(2))
        packed = f"einops.pack([{operands}], 'i * j')"
        return rng.choice((f"{packed}[0]", f"einops.unpack(*{packed}, '{rng.choice(('i * j', 'i *'))}')[1]"))
    if kind == "parse_shape":
        array = ones(rng, (batch or []) + [lengths[name] for name in names])
        return f"jnp.ones(einops.parse_shape({array}, '{' '.join(dots + names)}')['{names[0]}'])"
    left, right = grouped(rng, names), rng.sample(names + dots, len(names + dots))
    given = {name: lengths[name] for group in left for name in group[1:] if rng.random() < 0.9}
    if kind == "reduce" or rng.random() < 0.1:
        right.pop()
    if kind == "repeat" or rng.random() < 0.1:
        right.append(rng.choice(("new", "3")))
        given |= {"new": 2} if rng.random() < 0.6 else {}
    shape = (batch or []) + [int(np.prod([lengths[name] for name in group])) for group in left]
    pattern = f"{spelt([dots] * len(dots) + left)} -> {spelt(grouped(rng, right))}"
    options = ", 'max'" * (kind == "reduce") + "".join(f", {name}={n}" for name, n in given.items())
    return f"einops.{kind}({ones(rng, shape)}, '{pattern}'{options})"


def test_einops_gives_the_shape_that_we_know_or_raises_what_we_say(tmp_path):
    rng = random.Random(0)
    calls = [einops_call(rng) for _ in range(150)]
    # No result has this many axes, so the finding's message spells out the shape that we know.
    bodies = [f"return {call}[{'0, ' * 20}]" for call in calls]
    found = findings_by_function("import einops\nimport jax.numpy as jnp\n", bodies, tmp_path)
    refused = 0
    for number, call in enumerate(calls):
        try:
            shape = jax.eval_shape(eval(f"lambda: {call}", {"einops": einops, "jnp": jnp})).shape
        except Exception as error:
            refused += 1
            assert found[number].message.startswith("`einops."), (call, error)
            assert type(error).__name__ in found[number].raises, call
        else:
            assert f"{list(shape)}`, which has" in found[number].message, call
    assert 30 < refused < 100


def annotation(rng):
    axes = [rng.choice(("a", "a", "b", "#a", "_", "2", "k=3", "#2")) for _ in range(rng.randint(0, 2))]
    if rng.random() < 0.4:
        axes.insert(rng.randint(0, len(axes)), rng.choice(("...", "*v", "*v", "*#v")))
    category = rng.choice(
        ("Float", "Shaped", "Shaped", "Num", "Real", "Int", "Integer", "Inexact", "Float32")
    )
    shape = [rng.randint(1, 3) for _ in range(max(0, len(axes) + rng.choice((0, 0, 0, 0, 0, 1, -1))))]
    dtype = rng.choice(["int32" if "Int" in category else "float32"] * 9 + ["uint8", "bool", "float16"])
    return f"jaxtyping.{category}[jax.Array, '{' '.join(axes)}']", f"jnp.ones({tuple(shape)}, '{dtype}')"


def test_jaxtyping_refuses_exactly_the_calls_that_we_report(tmp_path):
    rng = random.Random(0)
    cases = [(annotation(rng), annotation(rng)) for _ in range(200)]
    prelude = "import beartype, jax, jaxtyping\nimport jax.numpy as jnp\n"
    decorator = "@jaxtyping.jaxtyped(typechecker=beartype.beartype)"
    bodies = [f"{decorator}\n    def f(x: {a}, y: {b}): pass\n    f({x}, {y})" for (a, x), (b, y) in cases]
    found = findings_by_function(prelude, bodies, tmp_path)
    for number, case in enumerate(cases):
        # NumPy's arrays are quicker to make, and jaxtyping treats them alike.
        names = {"jax": SimpleNamespace(Array=np.ndarray), "jaxtyping": jaxtyping, "jnp": np}
        with jaxtyping.jaxtyped("context"):
            matches = all(isinstance(eval(array, names), eval(hint, names)) for hint, array in case)
        assert matches == (number not in found), case
    assert {(finding.code, finding.severity) for finding in found.values()} == {("JXS804", "error")}
    assert 50 < len(found) < 170
