"""OmegaConf's structured configs: a dataclass gives the defaults, and its annotations convert the values."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import (
    UNKNOWN,
    Args,
    Class,
    Const,
    Entries,
    EnumMember,
    External,
    Field,
    Instance,
    Scope,
    Seq,
    Value,
    names,
    records,
)
from jaxstatic_lint.libraries.config.settings_objects import (
    MAX_DEPTH,
    Kind,
    is_open,
    is_settings,
    settings_from,
)
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.tracing.context import Machine
from jaxstatic_lint.tracing.values.handles import is_absent

DICT_CONFIG = Kind("DictConfig", True, "sequence")
_SCALARS = {f"builtins.{kind.__name__}": kind for kind in (bool, int, float, str)}
_LISTS = ("builtins.list", "builtins.tuple", "typing.List", "typing.Tuple")
_LARGEST_EXACT_FLOAT = 2**53


def schema_of(value: Value | None) -> Class | None:
    """The dataclass that a config was made from."""
    schema: Class | None = value.cls.trait("schema") if type(value) is Instance else None
    return schema


def _fields(cls: Class) -> dict[str, Field]:
    """Empty unless it is a plain dataclass, whose constructor takes just what OmegaConf keeps."""
    record = cls.record
    if record is None or not record.has_init or cls.family or cls.external or cls.trait("opaque"):
        return {}
    specs = [field.spec for field in record.fields.values()]
    is_plain = all(
        s.in_init and s.metadata is not None and "omegaconf_ignore" not in s.metadata for s in specs
    )
    return record.fields if is_plain else {}


def structured(vm: Machine, source: Value, node: ast.AST, depth: int = 0) -> Value:
    """The config for a dataclass or an instance of one; unknown for anything else."""
    cls = source.cls if type(source) is Instance and not source.assumed else source
    if type(cls) is not Class or not (fields := _fields(cls)) or depth > MAX_DEPTH or not vm.spend():
        return UNKNOWN
    config = _empty(vm, cls)
    for name, field in fields.items():
        value = source.cells.get(name) if type(source) is Instance else records.field_default(vm, field, node)
        # None often marks a setting that has to be given.
        known = UNKNOWN if value is None or is_absent(value) else value
        config.cells[name] = _converted(vm, known, field.annotation, field.scope, node, depth)
    return config


def _empty(vm: Machine, schema: Class) -> Instance:
    config = settings_from(vm, DICT_CONFIG, vm.new_dict(Entries({})))
    assert type(config) is Instance
    config.cls.cells.update({".schema": schema, ".converter": _assigned})
    return config


def _assigned(vm: Machine, config: Instance, name: str, value: Value, node: ast.AST) -> Value:
    schema = schema_of(config)
    field = _fields(schema).get(name) if schema else None
    return _converted(vm, value, field.annotation, field.scope, node, 0) if field else UNKNOWN


def _named(vm: Machine, annotation: ast.expr, scope: Scope) -> str:
    found = names.named_by(vm, annotation, scope)
    return found.name if type(found) is External else ""


def _converted(
    vm: Machine, value: Value, annotation: ast.expr | None, scope: Scope | None, node: ast.AST, depth: int
) -> Value:
    """What a node with that annotation keeps of the value."""
    if is_absent(value) or type(value) is EnumMember:
        return value
    written = outline.unquoted(annotation) if annotation else None
    if written is None or scope is None or depth > MAX_DEPTH:
        return UNKNOWN
    if isinstance(written, ast.BinOp):
        sides = [side for side in (written.left, written.right) if getattr(side, "value", side) is not None]
        return _converted(vm, value, sides[0], scope, node, depth + 1) if len(sides) == 1 else UNKNOWN
    if isinstance(written, ast.Subscript):
        generic = _named(vm, written.value, scope)
        first = (
            next(iter(written.slice.elts), None) if isinstance(written.slice, ast.Tuple) else written.slice
        )
        if generic == "typing.Optional":
            return _converted(vm, value, first, scope, node, depth + 1)
        if generic not in _LISTS or type(value) is not Seq or value.items is None:
            return UNKNOWN
        members = [_converted(vm, item, first, scope, node, depth + 1) for item in value.items]
        return vm.sequence(DICT_CONFIG.lists, members)
    if type(value) is Const:
        return _scalar(value, _named(vm, written, scope))
    return copied(vm, value, depth + 1) if schema_of(value) else structured(vm, value, node, depth + 1)


def _scalar(value: Const, annotation: str) -> Value:
    held, kind = value.value, _SCALARS.get(annotation)
    if isinstance(held, str) and (held == "???" or "${" in held):
        return UNKNOWN
    if type(held) is kind or (annotation == "typing.Any" and type(held) in _SCALARS.values()):
        return value
    is_whole_number = kind is float and type(held) is int and abs(held) <= _LARGEST_EXACT_FLOAT
    return Const(float(held)) if is_whole_number else UNKNOWN


def copied(vm: Machine, value: Value, depth: int = 0) -> Value:
    """A structured config that shares no section with this one."""
    if type(value) is Seq and value.items is not None:
        return vm.sequence(value.kind, [copied(vm, item, depth + 1) for item in value.items])
    if type(value) is not Instance:
        return value
    schema = schema_of(value)
    if schema is None or is_open(value) or depth > MAX_DEPTH or not vm.spend():
        return UNKNOWN
    config = _empty(vm, schema)
    config.cells.update({name: copied(vm, held, depth + 1) for name, held in value.cells.items()})
    return config


def keeps_schemas(target: Value | None, update: Value, depth: int = 0) -> bool:
    """Whether merging `update` into `target` leaves each section of the class that it was."""
    if type(update) is not Instance or not is_settings(update):
        return True
    if depth > MAX_DEPTH or schema_of(update) not in (None, schema_of(target)):
        return False
    sections = target.cells if type(target) is Instance else {}
    return all(keeps_schemas(sections.get(name), held, depth + 1) for name, held in update.cells.items())


def as_object(vm: Machine, value: Value, node: ast.AST, depth: int = 0) -> Value:
    """Each section becomes an instance of its dataclass. A tuple comes back as a list."""
    if type(value) is Seq and value.items is not None:
        return vm.sequence("list", [as_object(vm, item, node, depth + 1) for item in value.items])
    if type(value) is not Instance:
        return value if type(value) in (Const, EnumMember) else UNKNOWN
    schema = schema_of(value)
    if schema is None or is_open(value) or depth > MAX_DEPTH or not vm.spend():
        return UNKNOWN
    given = {name: as_object(vm, value.cells.get(name, UNKNOWN), node, depth + 1) for name in _fields(schema)}
    return schema.call(vm, Args(node, [], given))
