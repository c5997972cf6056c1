"""Lets kernels that were written for an accelerator run on the CPU."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from .tracers import jax

# Every public spelling takes its launchers from these.
_LAUNCHERS = {
    "jax._src.pallas.pallas_call": ("pallas_call",),
    "jax._src.pallas.helpers": ("kernel",),
    "jax._src.pallas.core": ("core_map",),
    "jax._src.pallas.mosaic_gpu.core": ("kernel",),
}


def interpret_on_cpu() -> None:
    """Takes effect when the program imports Pallas, unless a start-up hook has done that already."""
    sys.meta_path.insert(0, _Finder())
    for name in _LAUNCHERS.keys() & sys.modules.keys():
        _patch(sys.modules[name])


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _LAUNCHERS else None
        if spec is not None:
            loader: Any = spec.loader
            loader.exec_module = functools.partial(_execute_and_patch, loader.exec_module)
        return spec


def _execute_and_patch(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    execute(module)
    _patch(module)


def _patch(module: ModuleType) -> None:
    for name in _LAUNCHERS[module.__name__]:
        launcher = vars(module).get(name)
        if launcher and "interpret" in inspect.signature(launcher).parameters:
            patched = _interpreted(launcher)
            for holder in (module, *_public_modules()):
                vars(holder).update({key: patched for key, held in vars(holder).items() if held is launcher})


def _public_modules() -> list[ModuleType]:
    prefixes = ("jax.pallas", "jax.experimental.pallas")
    return [module for name, module in list(sys.modules.items()) if name.startswith(prefixes)]


def _interpreted(launcher: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(launcher)
    def launch(*arguments: Any, **options: Any) -> Any:
        if not options.get("interpret") and jax().default_backend() == "cpu":
            options["interpret"] = True
        return launcher(*arguments, **options)

    return launch
