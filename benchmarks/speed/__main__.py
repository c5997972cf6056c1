"""Measure time and memory on the corpus. Exits 1 if a target is missed. Use a quiet machine."""

from __future__ import annotations

import sys

from benchmarks.downloads import corpus, release_parser
from benchmarks.speed.editing import latency
from benchmarks.speed.growth import memory, scaling
from benchmarks.speed.peers import against_pyflakes, within_flake8

MEASURES = {
    "pyflakes": against_pyflakes,
    "flake8": within_flake8,
    "editing": latency,
    "scaling": scaling,
    "memory": memory,
}


def main() -> int:
    parser = release_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    options = parser.parse_args()
    packages = corpus(options.releases)
    missed = 0
    for name in options.only:
        for figure in MEASURES[name](packages):
            print(figure, flush=True)
            missed += not figure.is_met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
