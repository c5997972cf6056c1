"""Check the corpus, and compare the findings with the reviewed list in ecosystem.toml.

Exits 1 if a finding is not listed, a listed one is gone, or an error is listed as a false alarm.
"""

from __future__ import annotations

import json
import sys
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.downloads import corpus, count_lines, release_parser
from benchmarks.linter import Finding, check, where

Key = tuple[str, str]

REVIEWED = Path(__file__).with_name("ecosystem.toml")
VERDICTS = ("bug", "harmless", "false-alarm")


def read_verdicts(path: Path) -> dict[Key, str]:
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8")).get("finding", [])
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {path}: {error}")
    verdicts: dict[Key, str] = {}
    for number, entry in enumerate(entries, 1):
        name = f"{path}: entry {number} ({entry.get('place')})"
        if missing := [
            f for f in ("place", "code", "verdict", "reason") if not str(entry.get(f, "")).strip()
        ]:
            sys.exit(f"{name} has no {' and no '.join(missing)}")
        if entry["verdict"] not in VERDICTS:
            sys.exit(f"{name}: the verdict must be one of {', '.join(VERDICTS)}")
        if (entry["place"], entry["code"]) in verdicts:
            sys.exit(f"{name} is listed twice")
        verdicts[entry["place"], entry["code"]] = entry["verdict"]
    return verdicts


def blank_entry(finding: Finding, key: Key) -> str:
    fields = {"place": key[0], "code": key[1], "verdict": "", "reason": ""}
    lines = [f"{name} = {json.dumps(value)}" for name, value in fields.items()]
    return "\n".join([f"# new: {finding['message']}", "[[finding]]", *lines, ""])


def main() -> int:
    parser = release_parser(__doc__)
    parser.add_argument("--reviewed", type=Path, default=REVIEWED, metavar="FILE")
    options = parser.parse_args()
    verdicts = read_verdicts(options.reviewed)
    packages = corpus(options.releases)
    found = {(f"{p.name}/{where(f)}", f["code"]): f for p in packages for f in check(p)}

    for key in sorted(found.keys() - verdicts.keys()):
        print(blank_entry(found[key], key))
    for place, code in sorted(verdicts.keys() - found.keys()):
        print(f"# gone: {place} {code} ({verdicts[place, code]})")
    tally = Counter((finding["severity"], verdicts.get(key, "unreviewed")) for key, finding in found.items())
    counts = [f"{severity}, {verdict}: {count}" for (severity, verdict), count in sorted(tally.items())]
    print("; ".join([f"# {len(found)} findings in {sum(map(count_lines, packages)):,} lines", *counts]))
    return int(found.keys() != verdicts.keys() or tally["error", "false-alarm"] > 0)


if __name__ == "__main__":
    sys.exit(main())
