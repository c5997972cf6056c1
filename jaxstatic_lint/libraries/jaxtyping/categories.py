"""The dtype categories, and the ready-made annotations."""

from __future__ import annotations

from jaxstatic_lint.engine import words
from jaxstatic_lint.tracing.avals import dtypes
from jaxstatic_lint.tracing.avals.array_types import UNIONS, ArrayType, Category, Several
from jaxstatic_lint.tracing.registry import OBJECTS

_EXACT = "Float16 Float32 Float64 BFloat16 Complex64 Complex128 Int8 Int16 Int32 Int64"
_ALLOWED = {
    **{name: name.lower() for name in f"{_EXACT} UInt8 UInt16 UInt32 UInt64 Bool Float Complex Key".split()},
    "Int": " ".join(name for name in dtypes.EXACT if name.startswith("int")),
    "UInt": " ".join(name for name in dtypes.EXACT if name.startswith("uint")),
    "Integer": "int",
    "Inexact": "float complex",
    "Real": "float int",
    "Num": "float complex int",
    "Shaped": "",
}
CATEGORIES = {name: Category(name, words(allowed)) for name, allowed in _ALLOWED.items()}

OBJECTS.update({f"jaxtyping.{name}": category for name, category in CATEGORIES.items()})
OBJECTS["jaxtyping.Scalar"] = ArrayType(CATEGORIES["Shaped"], "jax", "")
UNIONS["jaxtyping.PRNGKeyArray"] = Several(
    "either", (ArrayType(CATEGORIES["Key"], "jax", ""), ArrayType(CATEGORIES["UInt32"], "jax", "2"))
)
