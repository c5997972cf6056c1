"""JXS302: a tracer is converted to a Python or NumPy value."""

from __future__ import annotations

from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.remedies import is_ordinary, operand, traced_draft
from jaxstatic_lint.rules.wording import shown
from jaxstatic_lint.tracing.events import ValueNeeded
from jaxstatic_lint.tracing.table import FUNCTIONS

_OUTSIDE = "keep it as an array, and convert it after the transformed function has returned"
_USES = {
    "range": ("is a bound of `range`", "use `lax.fori_loop`"),
    "index": ("is used as a Python integer or index", "index a JAX array instead, or use `lax.switch`"),
    "repeat": ("repeats a Python sequence", "repeat it a static number of times"),
    "hash": ("is used as a key, but has no hash", "look it up in a JAX array, or use `lax.switch`"),
    "format": ("is formatted as a number", "print it with `jax.debug.print`"),
    "percent": ("is formatted as a number", "print it with `jax.debug.print`"),
    "block_until_ready": ("cannot be waited for", "wait for the transformed function's result instead"),
    "numpy": (
        "is used with a NumPy array's index or items",
        "convert the NumPy array with `jnp.asarray` first",
    ),
    "int": ("is converted by `int`", "use `.astype(int)`, which keeps it an array"),
    "float": ("is converted by `float`", "use `.astype(float)`, which keeps it an array"),
    "complex": ("is converted by `complex`", "use `.astype(complex)`, which keeps it an array"),
}


def _words(consumer: str) -> tuple[str, str]:
    if consumer in _USES:
        return _USES[consumer]
    if "." not in consumer:
        return f"is converted by `.{consumer}()`", _OUTSIDE
    twin = (
        "jax.numpy." + consumer.removeprefix("math.") if consumer.startswith("math.") else f"jax.{consumer}"
    )
    advice = (
        f"use `{shown(twin)}`" if twin in FUNCTIONS else "use JAX's own functions, or `jax.pure_callback`"
    )
    return f"is passed to `{shown(consumer)}`", advice


@rule("JXS302", ValueNeeded)
def check(event: ValueNeeded, surroundings: Surroundings) -> Draft | None:
    is_host_parameter = event.use == "parameter" and event.consumer.startswith(("numpy.", "scipy."))
    if not (event.use == "conversion" or is_host_parameter) or not is_ordinary(event):
        return None
    use, advice = _words(event.consumer)
    label = "has no value while tracing" if event.value.roots else "would lose its derivative"
    draft = traced_draft(event, surroundings, f"traced value {operand(event)} {use}", label, advice)
    draft.raises_text = event.raises[0]
    return draft
