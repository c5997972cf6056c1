"""JXS8xx: shapes, dtypes and JAX's API."""

from __future__ import annotations

from ..places import Target
from .base import Report, register
from .raising import RaisedWitness


class EnforcedWitness(RaisedWitness):
    """It takes a certain JAX to raise. So a quiet run refutes nothing."""

    def __init__(self, target: Target, report: Report) -> None:
        super().__init__(target, report)
        self.may_refute = False


register("JXS801", RaisedWitness)
register("JXS802", RaisedWitness)
register("JXS803", RaisedWitness)
register("JXS805", EnforcedWitness)
