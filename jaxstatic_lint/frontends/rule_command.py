"""`jaxstatic-lint rule`."""

from __future__ import annotations

from jaxstatic_lint.findings.catalogue import RULES
from jaxstatic_lint.frontends.arguments import Parser
from jaxstatic_lint.project.errors import UsageError
from jaxstatic_lint.project.selection import unknown_rule


def main(argv: list[str]) -> int:
    parser = Parser("rule", "List the rules, or explain one.")
    parser.add_argument("code", nargs="?", metavar="CODE", help="a code such as JXS201, or a rule's name")
    wanted = parser.parse(argv).code
    if wanted is None:
        width = max(len(rule.name) for rule in RULES.values())
        for rule in RULES.values():
            default = "" if rule.on_by_default else " (off by default)"
            print(f"{rule.code}  {rule.name:{width}}  {rule.severity:7}  {rule.summary}{default}")
        return 0
    for rule in RULES.values():
        if wanted.lower() in (rule.code.lower(), rule.name):
            print(rule.page().rstrip())
            return 0
    raise UsageError(unknown_rule(wanted))
