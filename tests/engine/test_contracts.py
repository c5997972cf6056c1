"""One call of a transform to a line, on which the analyser must agree with JAX.

A line that ends in a rule's code gets that finding, and JAX raises a predicted class. Any other line is
silent and runs, and every shape and dtype that we claim for its result is JAX's.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from contract_generator import calls

from jaxstatic_lint import check_source
from jaxstatic_lint.analysis.analyser import Analyser, Options
from jaxstatic_lint.tracing.avals import dtypes, sizes
from jaxstatic_lint.tracing.trees.shape_structs import struct_aval
from jaxstatic_lint.tracing.trees.structure import flatten
from jaxstatic_lint.tracing.values.handles import Handle
from jaxstatic_lint.tracing.values.operands import aval_of

FOLDER = Path(__file__).with_name("contracts")
PRELUDE = (FOLDER / "prelude.txt").read_text(encoding="utf-8")
LINES = [
    line for line in (FOLDER / "calls.txt").read_text(encoding="utf-8").splitlines() if line[:1] not in "#"
]
CALLS = dict(line.partition("  # ")[::2] for line in LINES)
SOUND = [call for call, code in CALLS.items() if not code]
GENERATED = calls(seed=1, count=100)


@pytest.fixture(scope="module")
def on_jax():
    command = [sys.executable, str(FOLDER / "oracle.py")]
    done = subprocess.run(
        command, input=json.dumps([PRELUDE, [*CALLS, *GENERATED]]), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def errors_in(call, folder):
    result = check_source(f"{PRELUDE}\nresult = {call}\n", folder / "program.py")
    assert result.failures == ()
    return [finding for finding in result.findings if finding.severity == "error"]


def our_leaves(call, folder):
    """The aval of each leaf of the result, or None if its structure is not known."""
    path, analyser = str(folder / "program.py"), Analyser(Options())
    analyser.set_content(path, f"{PRELUDE}\nresult = {call}\n")
    vm = analyser._modules.load(path).vm
    tree = flatten(vm, vm.root.cells["result"], vm.root.source.tree)
    leaves = [leaf for _, leaf in tree.leaves()]
    avals = [struct_aval(vm, leaf) if isinstance(leaf, Handle) else aval_of(vm, leaf) for leaf in leaves]
    return avals if tree.is_known else None


@pytest.mark.parametrize("call", [call for call, code in CALLS.items() if code])
def test_a_broken_contract_is_reported_and_raises(call, on_jax, tmp_path):
    errors = errors_in(call, tmp_path)
    assert [finding.code for finding in errors] == [CALLS[call]], on_jax[call]
    assert set(errors[0].raises) & set(on_jax[call].get("raised", ())), on_jax[call]


def check_sound(call, on_jax, tmp_path):
    assert errors_in(call, tmp_path) == [], call
    ours = our_leaves(call, tmp_path)
    for aval, (shape, dtype) in zip(ours, on_jax[call]["leaves"], strict=True) if ours is not None else ():
        assert aval.rank in (None, len(shape)) and len(aval.sizes) <= len(shape)
        pairs = zip(aval.sizes[::-1], shape[::-1], strict=False)
        assert all(sizes.number(size) in (None, real) for size, real in pairs), (call, aval)
        assert not dtypes.surely_differ(aval.dtype, dtype), (call, aval)


@pytest.mark.parametrize("call", SOUND)
def test_a_sound_call_is_silent_and_has_the_types_that_we_say(call, on_jax, tmp_path):
    assert "leaves" in on_jax[call], on_jax[call]
    check_sound(call, on_jax, tmp_path)


def test_generated_calls_are_reported_only_if_they_raise_and_mostly_then(on_jax, tmp_path):
    broken = [call for call in GENERATED if "raised" in on_jax[call]]
    for call in GENERATED:
        if call not in broken:
            check_sound(call, on_jax, tmp_path)
    missed = [call for call in broken if not errors_in(call, tmp_path)]
    assert len(broken) > len(GENERATED) // 4
    assert len(missed) <= len(broken) // 10, missed


def test_most_results_have_a_known_shape(tmp_path):
    def is_known(avals):
        return avals is not None and all(
            a.shape is not None and None not in map(sizes.number, a.shape) for a in avals
        )

    unknown = [call for call in SOUND if not is_known(our_leaves(call, tmp_path))]
    assert len(unknown) <= len(SOUND) // 5, unknown
