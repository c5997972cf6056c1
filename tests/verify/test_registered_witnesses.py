"""Every rule has a witness, and the plain one, for a class that is raised at a line, proves no more."""

import pytest
from verify_support import Program, outcomes, run_verifier

from jaxstatic_lint.findings.catalogue import RULES
from jaxstatic_lint.verify.child import witnesses
from jaxstatic_lint.verify.child.registry import REGISTERED


@pytest.mark.parametrize("code", sorted(set(RULES) - {"JXS901"}))
def test_the_rule_has_a_witness(code):
    assert code in REGISTERED, f"{code} has no witness: `register` one in {witnesses.__path__[0]}"


SCAN = "jax.lax.scan(step, 0.0, jnp.ones(3))"


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ("jnp.ones(2), x", "confirmed observed"),
        ("jnp.ones(2) + jnp.ones(3), x", "inconclusive observed"),  # A TypeError too, from another line.
    ],
)
def test_the_class_must_be_raised_at_the_line(verify, result, outcome):
    program = Program("main.py", f"def step(carry, x):\n    return {result}\n{SCAN}\n")
    assert outcomes(verify(program.finding("JXS701", SCAN))) == [outcome]


def test_a_top_level_line_that_passes_is_refuted_unless_that_depends_on_the_environment():
    program = Program("main.py", f"step = lambda carry, x: (carry, x)\n{SCAN}\n")
    report = run_verifier([program.finding("JXS701", SCAN), program.finding("JXS805", SCAN)])
    assert outcomes(report.verdicts) == ["refuted observed", "inconclusive observed"]


@pytest.mark.parametrize("fault", ["x.reshape(2) if x[0] else 0", "x.reshape(2, order='?')"])
def test_another_class_or_an_error_about_a_tracer_confirms_nothing(verify, fault):
    program = Program("main.py", f"@jax.jit\ndef f(x):\n    return {fault}\nf(jnp.ones(2))\n")
    assert verify(program.finding("JXS801", fault))[0].name == "inconclusive"


def test_the_first_error_does_not_hide_the_others(verify):
    faults = {"JXS801": "jnp.ones(2) + jnp.ones(3)", "JXS803": "jnp.sum([1, 2])"}
    program = Program("main.py", "\n".join(faults.values()))
    verdicts = verify(*(program.finding(code, fault) for code, fault in faults.items()))
    assert outcomes(verdicts) == ["confirmed observed"] * 2


@pytest.mark.parametrize(
    ("parameters", "fault", "verdict"),
    [
        ("x", "jnp.ones(2) + jnp.ones(3)", "confirmed"),
        ("x", "x @ jnp.ones((3, 5))", "inconclusive"),
        ("x: Float[jax.Array, 'n d']", "x @ x", "confirmed"),
        ("x: Float[jax.Array, 'n d']", "x @ x.T", "inconclusive"),
    ],
)
def test_sizes_that_we_made_up_neither_confirm_nor_refute(verify, parameters, fault, verdict):
    text = f"from jaxtyping import Float\n@jax.jit\ndef f({parameters}):\n    return {fault}\n"
    finding = Program("main.py", text).finding("JXS801", fault, function="f", traced="x")
    assert outcomes(verify(finding)) == [f"{verdict} synthesised"]


@pytest.mark.parametrize(("static", "verdict"), [("'weights'", "confirmed"), ("()", "unreached")])
def test_data_that_is_marked_static_is_given_an_array(verify, static, verdict):
    text = f"@partial(jax.jit, static_argnames={static})\ndef f(x, weights):\n    return x @ weights\n"
    program = Program("main.py", text)
    finding = program.finding(
        "JXS106", "x @ weights", function="f", traced="x", subject="weights", raises=("ValueError",)
    )
    assert verify(finding)[0].name == verdict


@pytest.mark.parametrize("wrapper", ["", "@jax.jit"])
def test_operations_on_arrays_are_judged_by_their_operands(verify, wrapper):
    faulty = {
        "JXS606": ["column - row", "jnp.subtract(row, column)", "np.ones(3) * column"],
        "JXS607": ["row[3]", "column[..., -2]", "row.at[5].set(0)", "jnp.take(row, 4, axis=0)"],
    }
    correct = {
        "JXS606": ["column[:, 0] - row", "row @ column", "column + 1"],
        "JXS607": ["row[-3]", "row[1:9]", "column[None, 2]", "row[row.argmax()]"],
    }
    lines = [(code, line) for table in (faulty, correct) for code in table for line in table[code]]
    body = "".join(f"    _ = {line}\n" for _, line in lines)
    program = Program("main.py", f"{wrapper}\ndef f(column, row):\n{body}f(jnp.ones((3, 1)), jnp.ones(3))\n")
    verdicts = verify(*(program.finding(code, line) for code, line in lines))
    confirmed = [
        line for (_, line), verdict in zip(lines, verdicts, strict=True) if verdict.name == "confirmed"
    ]
    assert confirmed == faulty["JXS606"] + faulty["JXS607"]
