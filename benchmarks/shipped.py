"""Bugs that were released: each must be found in its wheel, and gone in the next. Exits 1 otherwise."""

from __future__ import annotations

import sys
from functools import cache
from typing import NamedTuple

from benchmarks.downloads import fetch, release_parser
from benchmarks.linter import Finding, check, where


class Bug(NamedTuple):
    package: str
    faulty: str
    fixed: str
    place: str
    prefix: str


BUGS = (
    Bug("gymnax", "0.0.8", "0.0.9", "environments/minatar/asterix.py:335", "JXS3"),
    Bug("gymnax", "0.0.8", "0.0.9", "environments/minatar/freeway.py:202", "JXS302"),
    Bug("netket", "3.10", "3.10.1", "jax/_jacobian/default_mode.py:125", "JXS105"),
    Bug("netket", "3.10", "3.10.1", "experimental/driver/vmc_srt.py:191", "JXS301"),
)


def main() -> int:
    releases = release_parser(__doc__).parse_args().releases

    @cache
    def findings(pin: str) -> list[Finding]:
        return check(fetch(pin, releases))

    def places(bug: Bug, version: str) -> set[str]:
        return {where(f) for f in findings(f"{bug.package}=={version}") if f["code"].startswith(bug.prefix)}

    passed = 0
    for bug in BUGS:
        place = f"{bug.package}/{bug.place}"
        is_found = place in places(bug, bug.faulty)
        # Lines move between releases, so the finding must be gone from the whole file.
        remains = any(other.split(":")[0] == place.split(":")[0] for other in places(bug, bug.fixed))
        passed += is_found and not remains
        before, after = "found" if is_found else "MISSED", "STILL REPORTED" if remains else "gone"
        print(f"{place} {bug.prefix}: {before} in {bug.faulty}, {after} in {bug.fixed}")
    print(f"{passed}/{len(BUGS)} found, and gone in the next release")
    return int(passed < len(BUGS))


if __name__ == "__main__":
    sys.exit(main())
