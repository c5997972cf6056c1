"""Score the faulty programs in cases/, their fixed twins, and the correct programs that look wrong.

A bug is caught when a fitting error lands on a line of JAX's traceback and the fixed twin is clean.
Exits 1 on a false alarm, or with under 90% caught.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.linter import Finding, errors, where

CASES = Path(__file__).with_name("cases")
LEAST_CAUGHT = 0.9
# The faulty line of these (a store, a decorator, a kernel) need not be in the traceback.
FAULT_PRECEDES_RAISE = {"purity", "static-spec", "pallas"}
DIAGNOSES = {
    "static-unhashable": ("JXS101",),
    "static-traced": ("JXS101", "JXS102"),
    "static-spec": ("JXS1",),
    "shape": ("JXS2", "JXS302"),
    "control-flow": ("JXS301",),
    "conversion": ("JXS302", "JXS2"),
    "recursion": ("JXS303", "JXS301", "JXS102"),
    "pallas": ("JXS4", "JXS2", "JXS301", "JXS302"),
    "purity": ("JXS5",),
    "framework": ("JXS1", "JXS2", "JXS3", "JXS5"),
}


def fits(finding: Finding, case: dict[str, Any]) -> bool:
    raised_on = {line for run in case["runs"].values() for line in run.get("lines", [])}
    anywhere = case["family"] in FAULT_PRECEDES_RAISE or case.get("reported_elsewhere", False)
    return finding["code"].startswith(DIAGNOSES[case["family"]]) and (anywhere or where(finding) in raised_on)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=CASES)
    cases = parser.parse_args().folder
    folders = sorted(path.parent for path in cases.glob("*/case.json"))
    if not folders:
        parser.error(f"no NAME/case.json in {cases}")

    caught: Counter[str] = Counter()
    faulty: Counter[str] = Counter()
    alarmed = 0
    for folder in folders:
        alarms = errors(folder / "good")
        alarmed += bool(alarms)
        for finding in alarms:
            print(f"false alarm  {folder.name}  {where(finding)} {finding['code']}")
        if not (folder / "bad").is_dir():
            continue
        case = json.loads((folder / "case.json").read_text(encoding="utf-8"))
        found = errors(folder / "bad")
        extra = [finding for finding in found if not fits(finding, case)]
        for finding in extra:
            print(f"extra        {folder.name}  {where(finding)} {finding['code']}")
        faulty[case["family"]] += 1
        if len(extra) < len(found) and not alarms:
            caught[case["family"]] += 1
        else:
            print(f"missed       {folder.name}")
    for family in sorted(faulty):
        print(f"{family:18} {caught[family]}/{faulty[family]}")
    print(
        f"caught {caught.total()}/{faulty.total()}, false alarms on {alarmed}/{len(folders)} correct programs"
    )
    return int(alarmed > 0 or caught.total() < LEAST_CAUGHT * faulty.total())


if __name__ == "__main__":
    sys.exit(main())
