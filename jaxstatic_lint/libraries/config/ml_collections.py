"""`ml_collections`: config dicts, and the flag that names a file which makes one."""

from __future__ import annotations

from functools import partial

from jaxstatic_lint.engine import (
    HANDLERS,
    UNKNOWN,
    Args,
    Dict,
    Entries,
    ModuleRef,
    Value,
    entries_from,
    models,
    path_of,
    under,
)
from jaxstatic_lint.libraries.config.absl import define_flag
from jaxstatic_lint.libraries.config.settings_objects import Kind, is_settings, settings_from
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.values.handles import is_absent

CONFIG_DICT, FROZEN = Kind("ConfigDict", False, "list"), Kind("FrozenConfigDict", True, "tuple")
_MODULES = "ml_collections ml_collections.config_dict ml_collections.config_dict.config_dict"


def _make(kind: Kind, vm: Machine, args: Args) -> Value:
    given = args.get(0, "initial_dictionary")
    if "convert_dict" in args.keywords or len(args.positional) > 2:
        return UNKNOWN
    if given is None or is_absent(given):
        given = vm.new_dict(Entries({}))
    is_known = type(given) is Dict or is_settings(given)
    return settings_from(vm, kind, given if is_known else vm.new_dict(Entries({}, UNKNOWN)))


HANDLERS.update(dict.fromkeys(under(_MODULES, "ConfigDict"), partial(_make, CONFIG_DICT)))
HANDLERS.update(dict.fromkeys(under(_MODULES, "FrozenConfigDict"), partial(_make, FROZEN)))


@models(*under(_MODULES, "create"))
def create(vm: Machine, args: Args) -> Value:
    return settings_from(vm, CONFIG_DICT, vm.new_dict(entries_from(vm, args)))


_FLAGS = "ml_collections.config_flags ml_collections.config_flags.config_flags"


@models(*under(_FLAGS, "DEFINE_config_file"))
def define_config_file(vm: Machine, args: Args) -> Value:
    name = path_of(args.get(1, "default"))
    path = vm.modules.file_named(vm, name) if name else None
    make = ModuleRef(path, ()).attribute(vm, "get_config", args.node) if path else UNKNOWN
    return define_flag(vm, args, make.call(vm, Args(args.node, [])))


@models(*under(_FLAGS, "DEFINE_config_dict DEFINE_config_dataclass"))
def define_config_dict(vm: Machine, args: Args) -> Value:
    return define_flag(vm, args, args.at(1, "config"))
