"""A slice of the generated programs, with JAX as the oracle. `python -m benchmarks.generated` runs 5,000."""

from itertools import chain, islice

import pytest

from benchmarks.generated import causes
from benchmarks.generated.__main__ import LEAST_CAUGHT
from benchmarks.generated.oracle import Job, Oracle
from benchmarks.generated.pieces import all_pieces
from benchmarks.generated.programs import PLANS, recipes, render
from benchmarks.generated.scoring import Verdict, is_valid, judge, labelled, valid_programs

COUNT = 300


@pytest.fixture(scope="module")
def oracle():
    return Oracle()


@pytest.fixture(scope="module")
def trials(oracle):
    valid, _ = valid_programs(oracle, seed=0, count=COUNT)
    return judge(valid)


def recipe_of(text):
    pieces = {str(piece): piece for piece in all_pieces()}
    return tuple(pieces[name] for name in text.split())


def explain(trials, verdict, oracle):
    return "\n".join(causes.report(trials, verdict, oracle, with_source=True))


def test_a_seed_fixes_the_programs():
    first, again, other = ([render(r) for r in islice(recipes(seed), 20)] for seed in (1, 1, 2))
    assert first == again != other


def test_every_piece_is_drawn_and_gives_valid_python():
    unseen = {str(piece) for piece in all_pieces() if piece.role != "measure"}
    streams = zip(*(recipes(0, subject) for subject in PLANS), strict=True)
    for recipe in islice(chain.from_iterable(streams), 80_000):
        if unseen.intersection(map(str, recipe)):
            unseen -= set(map(str, recipe))
            for name, text in render(recipe).items():
                compile(text, name, "exec")
        if not unseen:
            break
    assert not unseen


def test_the_slice_has_both_kinds_of_program(trials):
    assert COUNT / 3 < sum(trial.label.raised for trial in trials) < COUNT * 2 / 3


@pytest.mark.parametrize("verdict", [Verdict.FALSE_ALARM, Verdict.CRASH])
def test_no_false_alarm_and_no_crash(trials, oracle, verdict):
    assert verdict not in {trial.verdict for trial in trials}, explain(trials, verdict, oracle)


def test_nearly_every_raising_program_is_caught(trials, oracle):
    verdicts = [trial.verdict for trial in trials if trial.label.raised]
    caught = verdicts.count(Verdict.CAUGHT) + verdicts.count(Verdict.WRONG_CLASS)
    assert caught >= 0.98 * len(verdicts), explain(trials, Verdict.MISSED, oracle)


@pytest.mark.parametrize(("subject", "count"), [("arrays", 50), ("data", 20), ("contracts", 60)])
def test_shapes_and_contracts_are_judged_as_jax_does(oracle, subject, count):
    trials = judge(labelled(list(islice(recipes(0, subject), count)), oracle))
    verdicts = [trial.verdict for trial in trials]
    for verdict in (Verdict.FALSE_ALARM, Verdict.CRASH):
        assert verdict not in verdicts, explain(trials, verdict, oracle)
    raising = count - verdicts.count(Verdict.QUIET)
    assert count / 5 < raising < count * 4 / 5
    caught = verdicts.count(Verdict.CAUGHT) + verdicts.count(Verdict.WRONG_CLASS)
    assert caught >= LEAST_CAUGHT[subject] * raising, explain(trials, Verdict.MISSED, oracle)


def test_labels_come_from_jax_and_are_kept(tmp_path, monkeypatch):
    faulty = recipe_of("origin:python-int transform:jit-in-library use:zeros")
    correct = recipe_of("origin:python-int transform:static-argnums use:zeros")
    programs = [Job(files, True) for files in (render(faulty), render(correct), {"main.py": "[].item()\n"})]
    raising, running, invalid = labels = Oracle(tmp_path / "labels").labels(programs)
    assert (raising.classes[0], is_valid(faulty, raising), len(raising.lines)) == ("TypeError", True, 2)
    assert not running.raised
    assert not is_valid(faulty, invalid)

    monkeypatch.delattr("subprocess.run")
    assert Oracle(tmp_path / "labels").labels(programs) == labels

    # With the labels swapped, the scorer must see a false alarm and a miss.
    swapped = judge({faulty: running, correct: raising})
    assert [trial.verdict for trial in swapped] == [Verdict.FALSE_ALARM, Verdict.MISSED]
