import equinox as eqx
import jax
import jax.numpy as jnp
import optax

model = eqx.nn.MLP(3, "scalar", 8, 1, key=jax.random.key(0))
optimiser = optax.adam(1e-2)
opt_state = optimiser.init(eqx.filter(model, eqx.is_array))


@eqx.filter_jit
def step(model, opt_state, mixes, strength):
    grads = eqx.filter_grad(lambda m: jnp.mean((jax.vmap(m)(mixes) - strength) ** 2))(model)
    updates, opt_state = optimiser.update(grads, opt_state)
    return eqx.apply_updates(model, updates), opt_state


model, opt_state = step(model, opt_state, jnp.ones((4, 3)), jnp.ones(4))
print(model(jnp.ones(3)))
