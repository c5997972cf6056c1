"""Chex's fakes, which take effect as soon as they are made, and last until they are stopped."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import NONE, UNKNOWN, Args, Native, Value, models
from jaxstatic_lint.libraries.jax.escapes import DISABLE_JIT, FAKE_PMAP, is_off
from jaxstatic_lint.tracing.context import Machine


class _Fake(Value):
    __slots__ = ("before",)

    def __init__(self, vm: Machine, changes: dict[str, bool]) -> None:
        self.before = {name: name in vm.context.switches for name in changes}
        _switch(vm, changes)

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        if name in ("stop", "close", "__exit__"):
            return Native(lambda vm, args: _switch(vm, self.before))
        return UNKNOWN


def _switch(vm: Machine, changes: dict[str, bool]) -> Value:
    for name, is_on in changes.items():
        vm.context = vm.context.switched(name, is_on)
    return NONE


@models("chex.fake_jit")
def fake_jit(vm: Machine, args: Args) -> Value:
    return _Fake(vm, {DISABLE_JIT: not is_off(args.get(0, "enable_patching"))})


@models("chex.fake_pmap")
def fake_pmap(vm: Machine, args: Args) -> Value:
    return _Fake(vm, {} if is_off(args.get(0, "enable_patching")) else {FAKE_PMAP: True})


@models("chex.fake_pmap_and_jit")
def fake_pmap_and_jit(vm: Machine, args: Args) -> Value:
    changes = {} if is_off(args.get(0, "enable_pmap_patching")) else {FAKE_PMAP: True}
    return _Fake(vm, changes | {DISABLE_JIT: not is_off(args.get(1, "enable_jit_patching"))})
