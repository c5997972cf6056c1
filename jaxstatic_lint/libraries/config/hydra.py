"""Hydra and OmegaConf: the YAML files that a run without overrides composes."""

from __future__ import annotations

import ast
import os
import re
from functools import partial
from typing import Any

from jaxstatic_lint.engine import (
    NONE,
    UNKNOWN,
    Args,
    Dict,
    Entries,
    FileContent,
    Instance,
    Native,
    Value,
    get_attribute,
    models,
    path_of,
)
from jaxstatic_lint.libraries.config import schemas
from jaxstatic_lint.libraries.config.data import as_value, content_at, data_at
from jaxstatic_lint.libraries.config.schemas import DICT_CONFIG
from jaxstatic_lint.libraries.config.settings_objects import (
    as_dict,
    forget_settings,
    is_settings,
    settings_from,
)
from jaxstatic_lint.project.data_files import UNREAD, parsed
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.trees.pytrees import map_leaves
from jaxstatic_lint.tracing.values.handles import is_absent

MAX_NESTING = 6
_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
#: Unlike plain YAML, OmegaConf reads `1e-3` as a number.
_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+")


def _merged(base: Any, new: Any) -> Any:
    if isinstance(base, dict) and isinstance(new, dict):
        return base | {key: _merged(base.get(key), value) for key, value in new.items()}
    return new


def _composed(vm: Machine, folder: str, name: str, depth: int = 0) -> tuple[Any, bool]:
    """A file with those of its `defaults` list, and whether it asks to be placed at the top."""
    content = content_at(vm, os.path.join(folder, name if name.endswith(".yaml") else f"{name}.yaml"))
    own = (
        UNREAD if content is None or depth > MAX_NESTING or not vm.spend() else parsed(content, "yaml") or {}
    )
    # To Hydra, this comment at the head of a file is a directive.
    package = re.match(rb"\s*(?:#[^\n]*+\s*+)*?#\s*@package:?\s*(\S+)", content or b"")
    if not isinstance(own, dict) or (package and package[1] not in (b"_global_", b"_group_")):
        return UNREAD, True
    defaults = own.get("defaults") or []
    if not isinstance(defaults, list):
        return UNREAD, True
    result: Any = {}
    for entry in defaults if "_self_" in defaults else [*defaults, "_self_"]:
        is_own = entry == "_self_"
        part = (
            {k: v for k, v in own.items() if k not in ("defaults", "hydra")}
            if is_own
            else _default(vm, folder, entry, depth)
        )
        if part is UNREAD:
            return UNREAD, True
        result = _merged(result, part)
    return result, package is not None and package[1] == b"_global_"


def _default(vm: Machine, folder: str, entry: Any, depth: int) -> Any:
    """What an entry of a `defaults` list adds. Overrides, packages and absolute groups are not modelled."""
    if isinstance(entry, str):
        group, _, option = entry.rpartition("/")
    elif isinstance(entry, dict) and len(entry) == 1:
        ((group, option),) = entry.items()
    else:
        return UNREAD
    if option is None or str(group).removeprefix("override ").lstrip("/").startswith("hydra/"):
        return {}
    if not isinstance(option, str) or not re.fullmatch(r"(\w[\w/-]*)?", str(group)):
        return UNREAD
    if option == "???":
        return {group.partition("/")[0]: UNREAD}
    data, is_global = _composed(vm, os.path.join(folder, group), option, depth + 1)
    if is_global and (depth or data is UNREAD):
        return UNREAD
    for key in reversed(group.split("/")) if group and not is_global else ():
        data = {key: data}
    return data


def _resolved(data: Any, root: Any, depth: int = 0) -> Any:
    if isinstance(data, dict):
        return {key: _resolved(value, root, depth) for key, value in data.items()}
    if isinstance(data, list):
        return [_resolved(value, root, depth) for value in data]
    if not isinstance(data, str):
        return data
    if reference := _REFERENCE.fullmatch(data):
        target = root
        for key in reference[1].split("."):
            target = target.get(key, UNREAD) if isinstance(target, dict) else UNREAD
        # A reference to a whole section could be repeated without end.
        is_plain = depth < MAX_NESTING and not isinstance(target, dict | list)
        return _resolved(target, root, depth + 1) if is_plain else UNREAD
    return UNREAD if data == "???" or "${" in data else float(data) if _EXPONENT.fullmatch(data) else data


def _config(vm: Machine, data: Any, node: ast.AST, *, resolves: bool) -> Value:
    """A reference follows its target, so it is read only where no later merge is expected."""
    value = as_value(vm, _resolved(data, data if resolves else {}), node)
    return settings_from(vm, DICT_CONFIG, value if type(value) is Dict else vm.new_dict(Entries({}, UNKNOWN)))


@models("hydra.main")
def main(vm: Machine, options: Args) -> Value:
    folder, name = (path_of(options.get(*option)) for option in ((0, "config_path"), (1, "config_name")))
    start = os.path.join(os.path.dirname(vm.frame.scope.source.path), folder or "")

    def run(function: Value, vm: Machine, args: Args) -> Value:
        if args.positional:
            return function.call(vm, args)
        is_known = name and (folder is not None or is_absent(options.get(0, "config_path")))
        data = _composed(vm, start, name)[0] if name and is_known else UNREAD
        return function.call(vm, Args(args.node, [_config(vm, data, args.node, resolves=True)]))

    return Native(lambda vm, target: Native(partial(run, target.at(0))))


@models("hydra.utils.instantiate", "hydra.utils.call")
def instantiate(vm: Machine, args: Args) -> Value:
    def built(value: Value, extra: Args | None, depth: int) -> Value:
        if type(value) is not Instance or not is_settings(value) or "_target_" not in value.cells:
            return UNKNOWN if extra else value
        target = path_of(value.cells["_target_"])
        given = {key: held for key, held in value.cells.items() if key != "_target_"} | (
            extra.keywords if extra else {}
        )
        if target is None or depth > MAX_NESTING or any(key.startswith("_") for key in given):
            return UNKNOWN
        keywords = {key: built(held, None, depth + 1) for key, held in given.items()}
        return vm.modules.imported(vm, target).call(
            vm, Args(args.node, extra.positional if extra else [], keywords)
        )

    return UNKNOWN if args.is_open else built(args.at(0), args.drop(1), 0)


@models("omegaconf.OmegaConf.load")
def load(vm: Machine, args: Args) -> Value:
    file = args.at(0, "file_")
    data = data_at(vm, file.path if isinstance(file, FileContent) else path_of(file), "yaml")
    return _config(vm, data, args.node, resolves=False) if isinstance(data, dict) else UNKNOWN


def _without_references(vm: Machine, value: Value, node: ast.AST) -> Value:
    def change(leaf: Value, depth: int) -> Value:
        text = path_of(leaf) or ""
        return UNKNOWN if text == "???" or "${" in text else leaf

    return map_leaves(vm, value, change, node)


@models("omegaconf.OmegaConf.create", "omegaconf.OmegaConf.structured", "omegaconf.DictConfig")
def create(vm: Machine, args: Args) -> Value:
    given = args.at(0, "obj")
    if type(given) is Dict:
        return settings_from(vm, DICT_CONFIG, _without_references(vm, given, args.node))
    return schemas.structured(vm, given, args.node)


@models("omegaconf.OmegaConf.from_cli")
def from_command_line(vm: Machine, args: Args) -> Value:
    return UNKNOWN if args.values() else settings_from(vm, DICT_CONFIG, vm.new_dict(Entries({})))


@models("omegaconf.OmegaConf.merge")
def merge(vm: Machine, args: Args) -> Value:
    given = [
        part if type(part) is Dict or is_settings(part) else schemas.structured(vm, part, args.node)
        for part in args.positional
    ]
    parts = [as_dict(vm, part, is_deep=True) for part in given]
    if args.is_open or not parts or any(type(part) is not Dict for part in parts):
        return UNKNOWN
    is_structured = schemas.schema_of(given[0]) is not None
    merged = schemas.copied(vm, given[0]) if is_structured else settings_from(vm, DICT_CONFIG, parts[0])
    if merged is UNKNOWN or not all(schemas.keeps_schemas(merged, part) for part in given):
        return UNKNOWN
    for part in parts[1:]:
        get_attribute(vm, merged, "update", args.node).call(
            vm, Args(args.node, [_without_references(vm, part, args.node)])
        )
    return merged


@models("omegaconf.OmegaConf.to_container")
def to_container(vm: Machine, args: Args) -> Value:
    config = args.at(0, "cfg")
    if args.get(None, "structured_config_mode") or (
        args.get(None, "enum_to_str") and schemas.schema_of(config)
    ):
        return UNKNOWN
    return as_dict(vm, config, is_deep=True) if is_settings(config) else UNKNOWN


@models("omegaconf.OmegaConf.to_object")
def to_object(vm: Machine, args: Args) -> Value:
    config = args.at(0, "cfg")
    return schemas.as_object(vm, config, args.node) if schemas.schema_of(config) else UNKNOWN


@models("omegaconf.OmegaConf.update")
def update(vm: Machine, args: Args) -> Value:
    forget_settings(vm, args.at(0, "cfg"))
    return NONE
