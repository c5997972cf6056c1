"""The error for mistakes that the user can put right."""

from __future__ import annotations

from collections.abc import Iterable


class UsageError(Exception):
    """A missing path, or a bad option, setting or baseline. The message is one line that names the cause."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    # Codes are all alike to difflib, so swapped characters are looked for first.
    swapped = [choice for choice in by_folded if sorted(choice) == sorted(word.casefold())]
    matches = get_close_matches(word.casefold(), swapped or by_folded, n=1, cutoff=0.5)
    return by_folded[matches[0]] if matches else None
