"""From a rule's repairs to edits, and from edits to files. LibCST is loaded only to plan a fix."""

from jaxstatic_lint.fixes.apply import FileChange, FixResult, apply_fixes
from jaxstatic_lint.fixes.plan import plan_fix
from jaxstatic_lint.fixes.writing import write_together

__all__ = ["FileChange", "FixResult", "apply_fixes", "plan_fix", "write_together"]
