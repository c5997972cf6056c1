"""linen and NNX re-export JAX's activation functions and initialisers."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import Args, Native, Value, models, under
from jaxstatic_lint.libraries.jax.initializers import FACTORIES, HOME
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.registry import ALIASES
from jaxstatic_lint.tracing.table import FUNCTIONS

_MODULES = ("flax.linen", "flax.nnx")


def _ready_made(name: str, vm: Machine, args: Args) -> Value:
    return vm.library.lookup(f"{HOME}.{name}")


for _module in _MODULES:
    _activations = (name for name in FUNCTIONS if name.startswith("jax.nn.") and name.count(".") == 2)
    ALIASES.update((name.replace("jax.nn", _module), name) for name in _activations)
    ALIASES[f"{_module}.tanh"] = "jax.numpy.tanh"
    for _name in (*FACTORIES.split(), "zeros", "ones"):
        ALIASES[f"{_module}.initializers.{_name}"] = f"{HOME}.{_name}"
    for _name in ("zeros", "ones"):
        ALIASES[f"{_module}.{_name}"] = f"{HOME}.{_name}"
        models(*under(f"{_module} {_module}.initializers", f"{_name}_init"))(partial(_ready_made, _name))


@models(*under("flax.linen", "with_partitioning with_logical_partitioning"))
def with_partitioning(vm: Machine, args: Args) -> Value:
    """The array is stored in a box, but `self.param` takes it out again."""
    return Native(args.at(0, "fn").call)
