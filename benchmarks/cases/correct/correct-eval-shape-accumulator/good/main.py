import jax
import jax.numpy as jnp


def loss(params, x):
    return jnp.mean((x @ params["w"] + params["b"]) ** 2)


@jax.jit
def accumulated_gradient(params, data):
    micro, remainder = divmod(len(data), 4)
    if remainder:
        data = data[:-remainder]
    layout = jax.eval_shape(jax.grad(loss), params, data[:4])
    footprint = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(layout))
    if footprint > 2**30:
        raise MemoryError(f"{footprint / 2**30:.1f} GiB of gradients")
    total = jax.tree.map(lambda s: jnp.zeros(s.shape, s.dtype), layout)
    for chunk in data.reshape(micro, 4, -1):
        total = jax.tree.map(jnp.add, total, jax.grad(loss)(params, chunk))
    return jax.tree_util.tree_map_with_path(lambda path, g: g / micro if path[-1].key == "w" else g, total)


print(accumulated_gradient({"w": jnp.ones(3), "b": 0.0}, jnp.ones((10, 3))))
