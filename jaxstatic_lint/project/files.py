"""Fingerprints of what import resolution and parsing looked at, and what a path says of its file."""

from __future__ import annotations

import hashlib
import os

MISSING = "missing"
FOLDER = "folder"
PRESENT = "present"


def digest(content: bytes | str) -> str:
    data = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
    return hashlib.blake2b(data, digest_size=16).hexdigest()


def kind_of(path: str) -> str:
    if os.path.isfile(path):
        return PRESENT
    return FOLDER if os.path.isdir(path) else MISSING


def fingerprint(path: str, like: str = "") -> str:
    """The digest of a file's content, or `MISSING` or `FOLDER`.

    Where only a file's presence mattered its fingerprint is `PRESENT`: pass the stored one as `like`.
    """
    kind = kind_of(path)
    if kind != PRESENT or like == PRESENT:
        return kind
    try:
        with open(path, "rb") as file:
            return digest(file.read())
    except OSError:
        return MISSING


def is_test_file(path: str) -> bool:
    words = os.path.splitext(os.path.basename(path))[0].split("_")
    return "test" in words or "tests" in words
