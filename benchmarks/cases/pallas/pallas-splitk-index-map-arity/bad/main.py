import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl


def matmul_kernel(a_ref, b_ref, c_ref):
    @pl.when(pl.program_id(2) == 0)
    def _():
        c_ref[...] = jnp.zeros_like(c_ref)

    c_ref[...] += a_ref[...] @ b_ref[...]


def matmul(a, b, bm=8, bn=8, bk=8):
    (m, k), (_, n) = a.shape, b.shape
    grid = (pl.cdiv(m, bm), pl.cdiv(n, bn), pl.cdiv(k, bk))
    specs = dict(
        in_specs=[
            pl.BlockSpec((bm, bk), lambda i, j, s: (i, s)),
            pl.BlockSpec((bk, bn), lambda i, j, s: (s, j)),
        ],
        out_specs=pl.BlockSpec((bm, bn), lambda i, j: (i, j)),
    )
    out = jax.ShapeDtypeStruct((m, n), a.dtype)
    return pl.pallas_call(matmul_kernel, out, grid=grid, interpret=True, **specs)(a, b)


if __name__ == "__main__":
    print(matmul(jnp.ones((16, 16)), jnp.ones((16, 16)))[0, 0])
