"""Which witness each rule has. The files of `witnesses/` fill this in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .errors import Kind


@dataclass(frozen=True)
class Registration:
    """See `witnesses.base.register` for the fields."""

    witness: type[Any]
    kinds: tuple[Kind, ...]
    needs_trace: bool
    takes_stand_in: bool
    needs_transformed_callee: bool
    needs_real_call: bool


REGISTERED: dict[str, Registration] = {}
