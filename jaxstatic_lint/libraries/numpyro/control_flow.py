"""`numpyro.contrib.control_flow`, whose `scan` and `cond` carry a model's sites."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import NONE, Args, Value, models
from jaxstatic_lint.libraries.numpyro.executions import Entered, handled, stack
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.library_classes import reject

HOME = "numpyro.contrib.control_flow"


def _carrying_sites(vm: Machine, name: str, args: Args) -> Value:
    _, handlers = stack(vm)
    kinds = {handler.kind for handler in handlers}
    if "plate" in kinds and kinds.isdisjoint(("block", "scan", "cond")):
        problem = f"NumPyro's `{name}` is used inside a plate"
        return reject(
            vm, args.node, "NotImplementedError", problem, "move the plate into the function that it calls"
        )
    return handled(
        vm, Entered(name, NONE, vm.heap.tick()), partial(vm.library.call, vm, f"jax.lax.{name}", args)
    )


@models(f"{HOME}.scan", f"{HOME}.scan.scan")
def scan(vm: Machine, args: Args) -> Value:
    given = args.drop(0, "history")
    given.positional = given.positional[:5]
    return _carrying_sites(vm, "scan", given)


@models(f"{HOME}.cond", f"{HOME}.cond.cond")
def cond(vm: Machine, args: Args) -> Value:
    return _carrying_sites(vm, "cond", args)
