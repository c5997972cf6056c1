"""Gin's registration, which leaves direct calls as they are."""

from __future__ import annotations

from jaxstatic_lint.engine import HANDLERS, transparent_decorator

HANDLERS["gin.register"] = transparent_decorator
