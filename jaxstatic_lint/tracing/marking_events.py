"""What is seen of static parameters besides their arguments being rejected."""

from __future__ import annotations

from dataclasses import dataclass

from jaxstatic_lint.engine import Event, Parameter
from jaxstatic_lint.tracing.provenance import Trace


@dataclass(eq=False)
class StaticUndeclared(Event):
    """No call, annotation or default says what a static parameter is given. `site` is the parameter."""

    trace: Trace
    parameter: Parameter
