"""What each library does to values. A library says what happened; only the rules decide whether to speak."""

#: A line for each folder, with the packages that it models. Every module in a folder loads by itself.
LIBRARIES = {
    "chex": ("chex",),
    "config": ("argparse", "gin"),
    "einops": ("einops",),
    "equinox": ("equinox",),
    "flax": ("flax",),
    "jax": ("jax", "jaxlib"),
    "jaxtyping": ("jaxtyping", "beartype", "typeguard"),
    "numpy": ("numpy", "scipy", "random", "time", "datetime"),
    "optax": ("optax",),
    "pallas": ("jax",),
}
