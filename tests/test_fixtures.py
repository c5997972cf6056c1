"""`check` reports the marked lines of each fixture, and nothing else."""

import os

import pytest
from fixture_files import Mark, all_fixtures

from jaxstatic_lint import check_paths
from jaxstatic_lint.findings.catalogue import RULES


@pytest.mark.parametrize("fixture", all_fixtures(), ids=lambda fixture: fixture.id)
def test_the_findings_are_the_marked_ones(fixture):
    result = check_paths(fixture.path, select=RULES)
    assert result.failures == ()
    found = [Mark(item.span.filename, item.span.start.row, item.code) for item in result.findings]
    assert found == fixture.marks
    for finding in result.findings:
        rule = RULES[finding.code]
        # An annotation that no checker enforces is only a warning.
        is_lowered = finding.code == "JXS804" and not finding.raises
        assert (finding.name, finding.severity) == (rule.name, "warning" if is_lowered else rule.severity)
        assert finding.message and finding.help
        assert all(os.path.isfile(step.span.filename) and step.message for step in finding.trace)
        if finding.code != "JXS901":
            assert finding.witness is not None
            assert finding.raises or finding.severity == "warning"


def test_only_faulty_programs_are_marked_and_each_with_its_own_rule():
    for fixture in all_fixtures():
        codes = {mark.code for mark in fixture.marks}
        assert fixture.code in codes if fixture.kind == "faulty" else not codes, fixture.id


def test_each_faulty_program_has_a_fixed_twin():
    faulty, fixed = ({(item.code, item.name) for item in all_fixtures(kind)} for kind in ("faulty", "fixed"))
    assert faulty == fixed
    assert {fixture.kind for fixture in all_fixtures()} == {"faulty", "fixed", "lookalike"}
