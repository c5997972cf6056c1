"""Score the analyser on generated programs. Exits 1 on a false alarm, a crash, or too few caught."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from pathlib import Path

from benchmarks.downloads import CACHE
from benchmarks.generated.causes import report
from benchmarks.generated.oracle import Oracle
from benchmarks.generated.programs import PLANS
from benchmarks.generated.scoring import Verdict, judge, valid_programs

# Where sizes come from data, the source cannot prove all mismatches.
LEAST_CAUGHT = {"tracing": 0.98, "arrays": 0.85, "data": 0.5, "contracts": 0.85}
FAILURES = [verdict for verdict in Verdict if verdict not in (Verdict.QUIET, Verdict.CAUGHT)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.generated", description=__doc__)
    parser.add_argument("--subject", choices=list(PLANS), default="tracing")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--labels", type=Path, default=CACHE / "labels.jsonl", help="where JAX's are kept")
    parser.add_argument(
        "--causes",
        nargs="*",
        type=Verdict,
        choices=FAILURES,
        help="print the failing programs, shrunk and grouped by cause: all, or those with these verdicts",
    )
    parser.add_argument("--brief", action="store_true", help="with --causes, leave out the source")
    options = parser.parse_args()
    if options.count < 1:
        parser.error("--count must be 1 or more")

    oracle = Oracle(options.labels)
    valid, invalid = valid_programs(oracle, options.seed, options.count, options.subject)
    trials = judge(valid)
    if options.causes is not None:
        for verdict in options.causes or FAILURES:
            for line in report(trials, verdict, oracle, with_source=not options.brief):
                print(line)

    tally = Counter(trial.verdict for trial in trials)
    raising = sum(label.raised for label in valid.values())
    caught = tally[Verdict.CAUGHT] + tally[Verdict.WRONG_CLASS]
    print(f"\n{len(invalid)} programs passed over: their pieces do not fit")
    print(", ".join(f"{verdict} {tally[verdict]}" for verdict in Verdict))
    print(
        f"caught {caught}/{raising} raising programs ({caught / max(raising, 1):.1%}), "
        f"false alarms on {tally[Verdict.FALSE_ALARM]}/{len(valid) - raising} that run"
    )
    is_too_few = caught < LEAST_CAUGHT[options.subject] * raising
    return int(bool(tally[Verdict.FALSE_ALARM] or tally[Verdict.CRASH] or is_too_few))


if __name__ == "__main__":
    sys.exit(main())
