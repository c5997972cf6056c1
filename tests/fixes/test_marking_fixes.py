import pytest
from fix_support import fixed, plan, repair, run

HEAD = "from functools import partial\nimport jax\nimport jax.numpy as jnp\n"
BODY = "\ndef f(x, m, n):\n    return x + jnp.zeros(n)\n"


def mark(target, name="n", index=2):
    return repair("mark-static", target, name=name, index=index)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("jax.jit", 'partial(jax.jit, static_argnames="n")'),
        ("partial(jax.jit)", 'partial(jax.jit, static_argnames="n")'),
        ("jax.jit(inline=True)", 'jax.jit(inline=True, static_argnames="n")'),
        ("partial(jax.jit, static_argnums=1)", "partial(jax.jit, static_argnums=(1, 2))"),
        ("partial(jax.jit, static_argnums=(1,))", "partial(jax.jit, static_argnums=(1, 2))"),
        ("partial(jax.jit, static_argnums=())", "partial(jax.jit, static_argnums=(2,))"),
        ("partial(jax.jit, static_argnames=['m'])", "partial(jax.jit, static_argnames=['m', 'n'])"),
        ("partial(jax.jit, static_argnames=('m'))", "partial(jax.jit, static_argnames=(('m'), 'n'))"),
        ("partial(jax.jit, static_argnames=None)", 'partial(jax.jit, static_argnames=("n",))'),
        (
            'partial(jax.jit, static_argnums=[], static_argnames="m")',
            'partial(jax.jit, static_argnums=[2], static_argnames=("m", "n"))',
        ),
        (
            "partial(\n    jax.jit,  # why\n)",
            'partial(\n    jax.jit,  # why\n    static_argnames="n",\n)',
        ),
        (
            'partial(jax.jit, static_argnames=(\n    "m",  # size\n))',
            'partial(jax.jit, static_argnames=(\n    "m",  # size\n    "n",\n))',
        ),
        (
            "partial(\n    jax.jit, inline=True  # why\n)",
            'partial(\n    jax.jit, inline=True, static_argnames="n"  # why\n)',
        ),
    ],
)
def test_marking_follows_the_style_and_holds_for_both_ways_of_calling(before, after):
    result = fixed(f"{HEAD}@{before}{BODY}", mark(before))
    assert result == f"{HEAD}@{after}{BODY}"
    function = run(result)["f"]
    assert function(1.0, 2, 3).shape == function(1.0, 2, n=3).shape == (3,)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("jax.jit(f)", 'jax.jit(f, static_argnames="n")'),
        (
            "jax.jit(jax.vmap(f, (0, None, None)))",
            'jax.jit(jax.vmap(f, (0, None, None)), static_argnames="n")',
        ),
        ("jax.jit(hide(f))", "jax.jit(hide(f), static_argnums=(2,))"),
        (
            "jax.jit(lambda x, m, n, /: f(x, m, n))",
            "jax.jit(lambda x, m, n, /: f(x, m, n), static_argnums=(2,))",
        ),
        ("partial(jax.jit)(f)", 'partial(jax.jit, static_argnames="n")(f)'),
        ("jax.checkpoint(f)", "jax.checkpoint(f, static_argnums=(2,))"),
        (
            "jax.pmap(f, in_axes=(0, None, None))",
            "jax.pmap(f, in_axes=(0, None, None), static_broadcasted_argnums=(2,))",
        ),
        ("alias(f)", 'alias(f, static_argnames="n")'),
        ("wrapper(f, static_argnums=1)", "wrapper(f, static_argnums=(1, 2))"),
    ],
)
def test_each_transform_gets_a_keyword_that_works(before, after):
    head = f"{HEAD}{BODY}alias = jax.jit\nwrapper = partial(alias)\nhide = lambda f: lambda *a: f(*a)\ng = "
    result = fixed(head + before, mark(before.removesuffix("(f)") if before.endswith(")(f)") else before))
    assert result == head + after
    assert run(result + "\ny = g(jnp.ones(1), 2, 3)")["y"].shape[-1] == 3


LINEN_MODEL = f"""{HEAD}import flax.linen as nn
class Model(nn.Module):
    # decorator
    def __call__(self, x, n):
        return x + jnp.zeros(n)
"""


def test_nn_remat_gets_numbers():
    model = run(fixed(LINEN_MODEL.replace("# decorator", "@nn.remat"), mark("nn.remat")))["Model"]()
    assert model.apply({}, 1.0, 3).shape == (3,)


def test_nn_jit_gets_both_keywords_on_a_class():
    model = run(fixed(LINEN_MODEL + "model = nn.jit(Model)()", mark("nn.jit(")))["model"]
    assert model.apply({}, 1.0, 3).shape == model.apply({}, 1.0, n=3).shape == (3,)


def test_nn_jit_gets_no_fix_on_a_method_where_flax_rejects_the_number():
    assert fixed(LINEN_MODEL.replace("# decorator", "@nn.jit"), mark("nn.jit")) is None
    model = run(LINEN_MODEL.replace("# decorator", "@partial(nn.jit, static_argnums=2)"))["Model"]()
    with pytest.raises(ValueError, match="static_argnums"):
        model.apply({}, 1.0, 3)


@pytest.mark.parametrize(
    ("marking", "signature", "index", "calls"),
    [
        ("static_argnums=1", "x, m, *, n", None, ["f(1.0, 2, n=3)", "f(1.0, m=2, n=3)"]),
        ('static_argnames="m"', "x, n, /, m", 1, ["f(1.0, 3, 2)", "f(1.0, 3, m=2)"]),
    ],
)
def test_adding_the_other_keyword_writes_out_what_jax_inferred(marking, signature, index, calls):
    program = f"{HEAD}@partial(jax.jit, {marking})\ndef f({signature}):\n    return jnp.zeros((m, n))\n"
    namespace = run(fixed(program, mark("partial(", index=index)))
    assert [eval(call, namespace).shape for call in calls] == [(2, 3), (2, 3)]


def test_a_bare_decorator_takes_after_the_rest_of_the_file():
    program = "import jax\n@jax.jit(static_argnums=0)\ndef g(k): ...\n@jax.jit\ndef f(x, m, n): ...\n"
    fix = fixed(program.replace("@jax.jit\n", "@jax .jit\n"), mark("jax .jit"))
    assert fix == program.replace("@jax.jit\n", "@jax .jit(static_argnums=(2,))\n")


def test_the_repairs_of_one_finding_make_one_fix():
    repairs = [mark("jax.jit", "m", 1), repair("mark-static", "jax.jit", name="n", index=2, safe=True)]
    program = f"{HEAD}@jax.jit{BODY}"
    assert fixed(program, *repairs) == f'{HEAD}@partial(jax.jit, static_argnames=("m", "n")){BODY}'
    assert plan(program, *repairs).applicability == "unsafe"
    assert plan(program, repairs[1]).applicability == "safe"
    assert plan(program, *repairs, repair("load-ref", "jnp.zeros")) is None


@pytest.mark.parametrize(
    "site",
    [
        "jax.jit(f, static_argnums=STATIC)",
        "jax.jit(f, static_argnames=(*STATIC, 'm'))",
        "jax.jit(f, **options)",
        "jax.jit(f, donate_argnums=2)",
        "jax.jit(f, in_shardings=(None, None, None))",
        "partial(jax.jit, static_argnums=1)",
        "unknown(f)",
    ],
)
def test_no_fix_where_the_marking_is_out_of_sight_or_shared(site):
    assert fixed(f"{HEAD}{BODY}g = {site}", mark(site)) is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("partial(jax.jit, static_argnums=(0, 2))", "partial(jax.jit, static_argnums=(2,))"),
        ("partial(jax.jit, static_argnums=(2, 1, -3))", "partial(jax.jit, static_argnums=(2, 1))"),
        ("partial(jax.jit, static_argnames=['m', 'x', 'n'])", "partial(jax.jit, static_argnames=['m', 'n'])"),
        ("partial(jax.jit, static_argnums=0, inline=True)", "partial(jax.jit, inline=True)"),
        ("partial(jax.jit, static_argnames=('x',))", "jax.jit"),
        ("jax.jit(static_argnums=0)", "jax.jit"),
        (
            "jax.jit(static_argnums=0, static_argnames=('x', 'n'))",
            "jax.jit(static_argnums=(), static_argnames=('n',))",
        ),
        (
            "jax.jit(static_argnums=(\n    0,  # x\n    2,  # n\n))",
            "jax.jit(static_argnums=(\n    # x\n    2,  # n\n))",
        ),
        (
            "partial(\n    jax.jit,  # keep\n    static_argnums=0,\n)",
            "partial(\n    jax.jit,  # keep\n)",
        ),
    ],
)
def test_unmarking_lets_an_array_through(before, after):
    body = "\ndef f(x, m, n):\n    return x\n"
    result = fixed(f"{HEAD}@{before}{body}", repair("unmark-static", before, name="x", index=0))
    assert result == f"{HEAD}@{after}{body}"
    assert run(result + "y = f(jnp.ones(2), 1, 2)")["y"].shape == (2,)


@pytest.mark.parametrize(
    ("before", "name", "replacement", "after"),
    [
        ("'nn'", "nn", "n", "'n'"),
        ('["nn", "m"]', "nn", "n", '["n", "m"]'),
        ('("n", "nn")', "nn", "n", '("n",)'),
        ('"m,n"', "m,n", "m, n", '("m", "n")'),
    ],
)
def test_a_misspelt_name_is_corrected(before, name, replacement, after):
    template = HEAD + "@partial(jax.jit, static_argnames={})" + BODY
    result = fixed(
        template.format(before), repair("rename-static", "partial(", name=name, replacement=replacement)
    )
    assert result == template.format(after)
    assert run(result)["f"](1.0, 2, 3).shape == (3,)


@pytest.mark.parametrize(
    ("before", "after", "spelling"),
    [
        (
            '"""Doc."""\n# jax\nimport jax',
            '"""Doc."""\n# jax\nfrom functools import partial\n\nimport jax',
            "partial",
        ),
        (
            "from __future__ import division\nimport os  # why\n\nimport jax",
            "from __future__ import division\nimport os  # why\nfrom functools import partial\n\nimport jax",
            "partial",
        ),
        ("import functools as ft, jax", None, "ft.partial"),
        ("from functools import partial as bind\nimport jax", None, "bind"),
        ("import jax\npartial = 3", "import functools\n\nimport jax\npartial = 3", "functools.partial"),
        (
            "import jax\nif False:\n    import functools",
            "from functools import partial\n\nimport jax\nif False:\n    import functools",
            "partial",
        ),
        ("import os; import jax", "import os; import jax\nfrom functools import partial\n", "partial"),
    ],
)
def test_partial_is_imported_or_reused(before, after, spelling):
    body = "\ndef f(x, m, n):\n    return [x] * n\n"
    result = fixed(f"{before}\n@jax.jit{body}", mark("jax.jit"))
    assert result == f'{after or before}\n@{spelling}(jax.jit, static_argnames="n"){body}'
    assert len(run(result)["f"](1, 2, 3)) == 3
