"""One call of Equinox, Optax or a solver to a line, on which the analyser must agree with the library.

A line that ends in a rule's code gets that finding, and the library raises a predicted class. Any other
line is silent and traces, and we know the shape of each array in its result.
"""

from pathlib import Path

import jax
import pytest

from jaxstatic_lint import check_source
from jaxstatic_lint.analysis.analyser import Analyser, Options
from jaxstatic_lint.tracing.avals import dtypes, sizes
from jaxstatic_lint.tracing.trees.structure import flatten
from jaxstatic_lint.tracing.values.operands import aval_of

FOLDER = Path(__file__).with_name("libraries")
PRELUDE = (FOLDER / "prelude.txt").read_text(encoding="utf-8")
LINES = (FOLDER / "calls.txt").read_text(encoding="utf-8").splitlines()
CALLS = dict(line.partition("  # ")[::2] for line in LINES if not line.startswith("#"))

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def traced():
    """Tracing tells as much as running, and compiles nothing."""
    variables = {"__name__": __name__}
    exec(PRELUDE, variables)
    return lambda call: jax.eval_shape(lambda: eval(call, variables))


def errors_in(call, folder):
    result = check_source(f"{PRELUDE}\nresult = {call}\n", folder / "program.py")
    assert result.failures == ()
    return [finding for finding in result.findings if finding.severity == "error"]


def our_leaves(call, folder):
    path, analyser = str(folder / "program.py"), Analyser(Options())
    analyser.set_content(path, f"{PRELUDE}\nresult = {call}\n")
    vm = analyser._modules.load(path).vm
    tree = flatten(vm, vm.root.cells["result"], vm.root.source.tree)
    return [aval_of(vm, end.value) for _, end in tree.ends()]


@pytest.mark.parametrize("call", [call for call, code in CALLS.items() if code])
def test_what_the_library_rejects_is_reported(call, traced, tmp_path):
    with pytest.raises(Exception) as raised:
        traced(call)
    errors = errors_in(call, tmp_path)
    assert [finding.code for finding in errors] == [CALLS[call]], raised.value
    assert set(errors[0].raises) & {kind.__name__ for kind in raised.type.__mro__}, repr(raised.value)


@pytest.mark.parametrize("call", [call for call, code in CALLS.items() if not code])
def test_a_sound_call_is_silent_and_has_the_types_that_we_say(call, traced, tmp_path):
    real, ours = jax.tree.leaves(traced(call)), our_leaves(call, tmp_path)
    assert errors_in(call, tmp_path) == []
    assert [aval.shape and tuple(map(sizes.number, aval.shape)) for aval in ours] == [x.shape for x in real]
    assert not any(dtypes.surely_differ(a.dtype, str(x.dtype)) for a, x in zip(ours, real, strict=True))
