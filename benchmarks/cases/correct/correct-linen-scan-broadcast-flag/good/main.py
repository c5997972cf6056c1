import flax.linen as nn
import jax
import jax.numpy as jnp


class LeakyNeuron(nn.Module):
    @nn.compact
    def __call__(self, voltage, current, hard_reset):
        leak = self.param("leak", lambda key, n: jnp.full(n, 0.9), current.shape[-1])
        voltage = leak * voltage + current
        spikes = (voltage > 1.0).astype(voltage.dtype)
        if hard_reset:
            return voltage * (1 - spikes), spikes
        return voltage - spikes, spikes


class SpikingLayer(nn.Module):
    hard_reset: bool = True

    @nn.compact
    def __call__(self, currents):
        unrolled = nn.scan(
            LeakyNeuron, variable_broadcast="params", split_rngs={"params": False}, in_axes=(0, nn.broadcast)
        )
        _, spikes = unrolled()(jnp.zeros_like(currents[0]), currents, self.hard_reset)
        self.sow("intermediates", "rate", spikes.mean())
        return spikes


layer, currents = SpikingLayer(), jnp.full((6, 3), 0.4)
variables = jax.jit(layer.init)(jax.random.key(0), currents)
print(jax.jit(layer.apply, static_argnames="mutable")(variables, currents, mutable=("intermediates",)))
