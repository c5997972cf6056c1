"""Edits `static_argnums`, `static_argnames` and their kin."""

from __future__ import annotations

import ast
import re

import libcst as cst

from jaxstatic_lint.findings import Repair
from jaxstatic_lint.fixes import sequences
from jaxstatic_lint.fixes.draft import Draft, NoFixError, code_of, expect
from jaxstatic_lint.fixes.layout import usual_quote
from jaxstatic_lint.fixes.sites import PARTIAL, Site, read_site

_Entry = int | str
_Collection = cst.Tuple | cst.List | cst.Set


def mark_static(draft: Draft, repair: Repair) -> str:
    site = read_site(draft.names, draft.find(repair.target, ast.expr))
    call = _as_call(draft, site)
    _refuse_shardings(call)
    if {repair.name, repair.index} & {*_entries(call, "donate_argnames"), *_entries(call, "donate_argnums")}:
        raise NoFixError
    wanted = _markings_to_add(draft, site, call, repair)
    for keyword, entries in wanted.items():
        for entry in entries:
            call = _with_entry(call, keyword, entry, _quote(draft, call))
    draft.replace(site.node, call)
    return f"Add {_describe(repair)} to " + " and ".join(f"`{keyword}`" for keyword in wanted)


def unmark_static(draft: Draft, repair: Repair) -> str:
    site, call = _site_with_options(draft, repair)
    _refuse_shardings(call)
    parameters = site.positional_parameters
    unwanted = {repair.name, repair.index}
    if repair.name in parameters:
        unwanted.add(parameters.index(repair.name) - len(parameters))
    keywords = [site.keywords.numbers, "static_argnames"]
    if not unwanted & {entry for keyword in keywords for entry in _entries(call, keyword)}:
        raise NoFixError
    for keyword in keywords:
        call = _without_entries(call, keyword, unwanted)
    # An empty marking stays beside another one, where it stops JAX from inferring.
    if not any(_entries(call, keyword) for keyword in keywords):
        for keyword in keywords:
            if (index := sequences.keyword_index(call, keyword)) is not None:
                call = sequences.without(call, index)
    draft.replace(site.node, _simplified(draft, site, call))
    return f"Remove {_describe(repair)} from the static arguments"


def rename_static(draft: Draft, repair: Repair) -> str:
    node = draft.find(repair.target, ast.Call)
    call = expect(draft.expression(node), cst.Call)
    keywords = [k for k in ("static_argnames", "donate_argnames") if repair.name in _entries(call, k)]
    # `"a, b"` is one name to JAX, and is put right by making it two.
    names = re.findall(r"\w+", repair.replacement)
    if not keywords or not names:
        raise NoFixError
    for keyword in keywords:
        quote = _quote(draft, call)
        if names[0] in (entries := _entries(call, keyword)):
            call = _without_entries(call, keyword, {repair.name})
        else:
            index, value = _argument(call, keyword)
            new = _literal(names[0], quote)
            if isinstance(value, _Collection):
                new = sequences.with_value(value, entries.index(repair.name), new)
            call = sequences.with_value(call, index, new)
        for name in names[1:]:
            call = _with_entry(call, keyword, name, quote)
    draft.replace(node, call)
    return f"Replace `{repair.name}` with `{repair.replacement}`"


def renumber_static(draft: Draft, repair: Repair) -> str:
    """Every position moves down by one: they were counted with a `self` that is already bound."""
    site, call = _site_with_options(draft, repair)
    keyword = site.keywords.numbers
    index, value = _argument(call, keyword)
    for position, entry in enumerate(_entries(call, keyword)):
        if not isinstance(entry, int) or entry < 1:
            raise NoFixError
        number = cst.Integer(str(entry - 1))
        value = sequences.with_value(value, position, number) if isinstance(value, _Collection) else number
    draft.replace(site.node, sequences.with_value(call, index, value))
    return "Count the positions without `self`"


def _refuse_shardings(call: cst.Call) -> None:
    """`in_shardings` has an entry for each dynamic argument, so their number must stay."""
    if _is_given(call, "in_shardings"):
        raise NoFixError


def _describe(repair: Repair) -> str:
    return f"`{repair.name}`" if repair.name else f"argument {repair.index}"


def _site_with_options(draft: Draft, repair: Repair) -> tuple[Site, cst.Call]:
    site = read_site(draft.names, draft.find(repair.target, ast.Call))
    return site, _as_call(draft, site)


def _as_call(draft: Draft, site: Site) -> cst.Call:
    current = draft.expression(site.node)
    if isinstance(current, cst.Call):
        return current
    # JAX 0.4 rejects `@jax.jit(...)`, so it is written only where the file has it already.
    if site.transform and site.transform in draft.layout.decorator_factories:
        return cst.Call(current)
    return cst.Call(draft.spell(PARTIAL, site.node), [cst.Arg(current)])


def _simplified(draft: Draft, site: Site, call: cst.Call) -> cst.BaseExpression:
    """`partial(jit)` and `jit()` are `jit`."""
    if sequences.has_comment(call) or any(argument.keyword for argument in call.args):
        return call
    if not call.args:
        return call.func
    is_partial = not isinstance(site.node, ast.Call) or draft.names.qualified(site.node.func) == PARTIAL
    return call.args[0].value if is_partial and len(call.args) == 1 else call


def _markings_to_add(draft: Draft, site: Site, call: cst.Call, repair: Repair) -> dict[str, list[_Entry]]:
    """JAX infers names from numbers and numbers from names, but not once it is given both."""
    numbers, names, infers = site.keywords
    options: dict[str, list[_Entry]] = {}
    if names and repair.name and _takes_keyword(site, repair.name):
        options[names] = [repair.name]
    if numbers and repair.index is not None:
        options[numbers] = [repair.index]
    # On a method, `nn.jit` shifts the numbers past the end of the signature and then raises.
    if not options or (not infers and site.function and numbers in options):
        raise NoFixError
    given = [keyword for keyword in (numbers, names) if _is_given(call, keyword)]
    if len(given) == 2 or not infers:
        return options
    if not given or not names:
        prefers_numbers = site.hides_signature or draft.layout.prefers_numbers
        chosen = numbers if numbers in options and (prefers_numbers or names not in options) else names
        return {chosen: options[chosen]}
    if given[0] in options:
        return {given[0]: options[given[0]]}
    # The other keyword is needed, so what JAX has been inferring must be written out.
    parameters = site.positional_parameters
    if site.function is None or site.hides_signature:
        raise NoFixError
    existing = _entries(call, given[0])
    inferred: list[_Entry] = [
        name if given[0] == numbers else index
        for index, name in enumerate(parameters)
        if {name, index, index - len(parameters)} & {*existing} and _takes_keyword(site, name)
    ]
    return {keyword: inferred + entries for keyword, entries in options.items()}


def _takes_keyword(site: Site, name: str) -> bool:
    if site.function is None:
        return True
    arguments = site.function.args
    if any(parameter.arg == name for parameter in (*arguments.args, *arguments.kwonlyargs)):
        return True
    special = [p.arg for p in (*arguments.posonlyargs, arguments.vararg, arguments.kwarg) if p]
    return arguments.kwarg is not None and name not in special


def _is_given(call: cst.Call, keyword: str) -> bool:
    index = sequences.keyword_index(call, keyword)
    return index is not None and code_of(call.args[index].value) != "None"


def _argument(call: cst.Call, keyword: str) -> tuple[int, cst.BaseExpression]:
    index = sequences.keyword_index(call, keyword)
    if index is None:
        raise NoFixError
    return index, call.args[index].value


def _entries(call: cst.Call, keyword: str) -> list[_Entry]:
    """What a marking lists. One that is computed, or kept in a variable, cannot be edited here."""
    if not _is_given(call, keyword):
        return []
    value = _argument(call, keyword)[1]
    parts = [element.value for element in value.elements] if isinstance(value, _Collection) else [value]
    try:
        entries = [ast.literal_eval(f"({code_of(part)})") for part in parts]
    except (ValueError, TypeError, SyntaxError) as error:
        raise NoFixError from error
    if not all(isinstance(entry, int | str) for entry in entries):
        raise NoFixError
    return entries


def _quote(draft: Draft, call: cst.Call) -> str:
    text = code_of(call)
    return usual_quote(text) if "'" in text or '"' in text else draft.layout.quote


def _literal(entry: _Entry, quote: str) -> cst.BaseExpression:
    return cst.parse_expression(f"{quote}{entry}{quote}" if isinstance(entry, str) else str(entry))


def _with_entry(call: cst.Call, keyword: str, entry: _Entry, quote: str) -> cst.Call:
    new = _literal(entry, quote)
    if sequences.keyword_index(call, keyword) is None:
        value = new if isinstance(entry, str) else cst.Tuple([cst.Element(new)])
        return sequences.appended(call, sequences.keyword_argument(keyword, value))
    if entry in _entries(call, keyword):
        return call
    index, value = _argument(call, keyword)
    if not isinstance(value, _Collection):
        value = cst.Tuple([cst.Element(value)] if _is_given(call, keyword) else [])
    return sequences.with_value(call, index, sequences.appended(value, cst.Element(new)))


def _without_entries(call: cst.Call, keyword: str, unwanted: set[_Entry | None]) -> cst.Call:
    entries = _entries(call, keyword)
    if not unwanted & {*entries}:
        return call
    index, value = _argument(call, keyword)
    if not isinstance(value, _Collection) or (unwanted >= {*entries} and not sequences.has_comment(value)):
        return sequences.with_value(call, index, cst.Tuple([]))
    if unwanted >= {*entries}:
        raise NoFixError  # The comment would go with the keyword.
    for position in reversed(range(len(entries))):
        if entries[position] in unwanted:
            value = sequences.without(value, position)
    return sequences.with_value(call, index, value)
