"""What the analyser infers in small programs, against what they hold in a real run.

`# holds: NAME STATE VALUE` is about the first NAME on its line. Several values are parted by ` | `.
"""

import re
from pathlib import Path

import pytest

from benchmarks.held_values import Held, record
from benchmarks.hover import grades, hovers
from jaxstatic_lint.findings import Fact

PRELUDE = "from functools import partial\nimport jax\nimport jax.numpy as jnp\nimport numpy as np\n"
_, *PARTS = re.split(r"^## (.+)\n", Path(__file__).with_name("inferred_values.txt").read_text(), flags=re.M)


def as_claimed(real):
    return ("traced" if real.is_traced else "static" if real.shape is None else "concrete"), str(real)


@pytest.mark.parametrize("body", PARTS[1::2], ids=PARTS[::2])
def test_the_inferred_values_are_the_real_ones(body, tmp_path):
    script = tmp_path / "program.py"
    script.write_text(PRELUDE + body)
    inferred, real, claims = hovers(tmp_path), record(script), 0
    for row, line in enumerate(script.read_text().splitlines(), 1):
        if claim := re.search(r"# holds: (\w+) (\w+) (.+)", line):
            place = script.name, row, re.search(rf"\b{claim[1]}\b", line).start() + 1
            expected = {(claim[2], text) for text in claim[3].split(" | ")}
            assert set(map(as_claimed, real[place])) == expected, line
            assert {(fact.state, fact.text) for fact in inferred[place]} == expected, line
            claims += 1
    assert claims == body.count("# holds")
    assert [place for place in real if "wrong" in grades(inferred.get(place, []), real[place])] == []


@pytest.mark.parametrize(
    ("state", "text", "expected"),
    [
        ("traced", "f32[2, 3]", {"answered", "full shape", "and dtype"}),
        ("traced", "float[2, 3]", {"answered", "full shape"}),
        ("traced", "[..., 3]", {"answered"}),
        ("unknown", "", set()),
        ("concrete", "f32[2, 3]", {"wrong"}),
        ("traced", "int[2, 3]", {"wrong"}),
        ("traced", "f32[3, ?]", {"wrong"}),
        ("traced", "f32[..., ?, 2, 3]", {"wrong"}),
        ("traced", "(f32[3],)", {"wrong"}),
    ],
)
def test_the_measure_tells_right_from_vague_from_wrong(state, text, expected):
    fact = Fact(None, "x", state, "", text, has_shape=text.endswith("]"))
    assert grades([fact], {Held(True, "f32", (2, 3))}) == expected
