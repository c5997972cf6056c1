"""The list of rules. It is apart from the rules' logic so that front ends start without the engine."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from jaxstatic_lint.findings import Severity


class RuleInfo(NamedTuple):
    code: str
    name: str
    severity: Severity
    summary: str
    on_by_default: bool = True

    def page(self) -> str:
        return (Path(__file__).parent / "rules" / "pages" / f"{self.code}.md").read_text(encoding="utf-8")


_RULES = (
    RuleInfo("JXS101", "unhashable-static-argument", "error", "an array, list or dict is a static argument"),
    RuleInfo("JXS102", "traced-static-argument", "error", "a tracer reaches an inner jit's static parameter"),
    RuleInfo("JXS103", "invalid-static-marking", "error", "a static marking does not fit the signature"),
    RuleInfo("JXS104", "invalid-dynamic-argument", "error", "a string, function or plain object is traced"),
    RuleInfo("JXS105", "fragile-default", "warning", "a jitted function works only with a default left out"),
    RuleInfo("JXS201", "traced-shape", "error", "a tracer sets a shape, size, axis or length"),
    RuleInfo("JXS202", "traced-slice", "error", "a tracer is a slice bound"),
    RuleInfo("JXS203", "data-dependent-shape", "error", "a result's shape depends on traced data"),
    RuleInfo("JXS301", "traced-condition", "error", "Python branches on a tracer"),
    RuleInfo("JXS302", "traced-conversion", "error", "a tracer is converted to a Python or NumPy value"),
    RuleInfo("JXS303", "traced-recursion", "error", "a traced function recurses with no Python-level exit"),
    RuleInfo("JXS401", "static-operand", "error", "a static value is passed to a kernel as an operand"),
    RuleInfo("JXS402", "kernel-signature", "error", "a kernel or index map has the wrong signature"),
    RuleInfo("JXS403", "captured-array", "error", "a kernel captures an array or an outer tracer"),
    RuleInfo("JXS404", "unloaded-ref", "error", "a Ref is used without loading it"),
    RuleInfo("JXS501", "in-place-update", "error", "an item of a JAX array is assigned"),
    RuleInfo("JXS502", "leaked-tracer", "error", "a tracer is stored where it outlives its trace"),
    RuleInfo("JXS503", "reverse-mode-loop", "error", "reverse-mode differentiation meets a dynamic loop"),
    RuleInfo("JXS601", "recompiles", "warning", "a loop compiles again on each iteration"),
    RuleInfo("JXS602", "stale-state", "warning", "jitted code reads state that is changed later"),
    RuleInfo("JXS603", "key-reuse", "warning", "one PRNG key feeds two draws"),
    RuleInfo("JXS604", "frozen-at-trace", "warning", "host randomness or the clock is read only when traced"),
    RuleInfo("JXS605", "discarded-update", "warning", "the result of an `.at[...]` update is dropped"),
    RuleInfo("JXS901", "unreadable-file", "error", "a file cannot be read or parsed"),
)

RULES: dict[str, RuleInfo] = {rule.code: rule for rule in _RULES}
