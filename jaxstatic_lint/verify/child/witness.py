"""What every rule's witness has in common."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType, TracebackType

from .journal import Claim
from .places import Spot, Target


class Witness:
    """Watches the run for one finding, and says what it makes of it through `report`."""

    def __init__(self, target: Target, report: Callable[[Witness, Claim], None]) -> None:
        self.target = target
        self._report = report
        self._reported: set[str] = set()

    @property
    def is_confirmed(self) -> bool:
        return self.has_said("confirmed")

    def has_said(self, verdict: str) -> bool:
        return verdict in self._reported

    def report(self, verdict: str, reason: str) -> None:
        if not self.has_said(verdict):
            self._reported.add(verdict)
            self._report(self, Claim(verdict, reason))

    def entered(self, spot: Spot, frame: FrameType) -> None:
        """The statement of one of the target's spots starts."""

    def completed(self, spot: Spot, frame: FrameType, result: object) -> None:
        """That statement has ended without an exception. `result` is what it returned, if anything."""

    def called_jax(self, frame: FrameType) -> None:
        """One of the functions in `watcher.JAX_PARTS` starts."""

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType) -> bool:
        """An exception reaches a frame of the user's. Returns whether the finding accounts for it."""
        return False

    def finished(self) -> None:
        """The run is over."""
