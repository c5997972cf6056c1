"""Real JAX is the oracle for every fixture, and for the analyser's findings on it."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest
from fixture_files import all_fixtures

from jaxstatic_lint.api import check_paths
from jaxstatic_lint.syntax.source import parse_source

FAULTY = [fixture for fixture in all_fixtures("faulty") if fixture.code != "JXS901"]
CORRECT = all_fixtures("fixed") + all_fixtures("lookalike")


def each(fixtures):
    return pytest.mark.parametrize("fixture", fixtures, ids=[fixture.id for fixture in fixtures])


def findings_in(fixture):
    return check_paths(fixture.path, select=["JXS"]).findings


def run(verify, fixture, findings):
    return verify.report(findings, [fixture.script], [str(file) for file in fixture.files])


@each(FAULTY)
def test_each_expected_finding_is_confirmed(verify, fixture):
    verdicts = run(verify, fixture, findings_in(fixture)).verdicts
    found = [(v.finding.span.filename, v.finding.span.start.row, v.finding.code, v.name) for v in verdicts]
    assert found == [(*mark, "confirmed") for mark in fixture.marks], [v.reason for v in verdicts]
    # These rules are about a call that the program does not make.
    is_uncalled = fixture.code in ("JXS105", "JXS106")
    assert {v.evidence for v in verdicts} == {"synthesised" if is_uncalled else "observed"}


@each(CORRECT)
def test_a_correct_program_runs_clean_and_confirms_no_finding(verify, fixture):
    """A fixed program is charged with its twin's fault, wherever it still has that twin's expression."""
    assert findings_in(fixture) == ()
    twins = [twin for twin in FAULTY if (twin.code, twin.name) == (fixture.code, fixture.name)]
    charges = [moved(finding, twin, fixture) for twin in twins for finding in findings_in(twin)]
    report = run(verify, fixture, list(filter(None, charges)))
    assert report.notes == []
    for verdict in report.verdicts:
        assert verdict.name not in ("confirmed", "unpredicted"), verdict.reason
        assert "the program raised" not in verdict.reason


def moved(finding, twin, fixture):
    """The same finding in the fixed twin; None if the fix rewrote the code that it is about."""

    def counterpart(span):
        path = fixture.path / Path(span.filename).relative_to(twin.path)
        old, new = (parse_source(str(file), Path(file).read_bytes()) for file in (span.filename, path))
        texts = [_head(old, node) for node in _nodes(old) if old.span(node).start == span.start]
        found = [new.span(node) for node in _nodes(new) if _head(new, node) in texts]
        return min(found, key=lambda other: _distance(span, other), default=None)

    span, entry = counterpart(finding.last_step), finding.witness.entry
    sites = tuple(map(counterpart, finding.witness.sites))
    if None in (span, *sites):
        return None
    entry_span = None if entry.kind == "module" else counterpart(entry.span)
    transform_span = entry.transform_span and counterpart(entry.transform_span)
    entry = replace(entry, span=entry_span or span, transform_span=transform_span)
    entry = entry if entry_span else replace(entry, kind="module")
    witness = replace(finding.witness, entry=entry, sites=sites)
    return replace(finding, span=span, fault=None, trace=(), witness=witness)


def _nodes(source):
    return [node for node in ast.walk(source.tree) if hasattr(node, "end_lineno")]


def _head(source, node):
    return node.name if isinstance(node, ast.FunctionDef) else source.segment(node)


def _distance(span, other):
    width, other_width = (each.end.column - each.start.column for each in (span, other))
    return (
        abs(width - other_width),
        abs(span.start.row - other.start.row),
        abs(span.start.column - other.start.column),
    )
