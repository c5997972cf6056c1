import jax
import jax.numpy as jnp
from flax import nnx


class Policy(nnx.Module):
    def __init__(self, joints, rngs):
        self.joints = joints
        self.deterministic = False
        self.body = nnx.Linear(4, 2 * joints, rngs=rngs)
        self.rngs = rngs

    def __call__(self, observation):
        out = self.body(observation)
        mean, log_std = out[: self.joints], out[self.joints :]
        if self.deterministic:
            return mean
        return mean + jnp.exp(log_std) * jax.random.normal(self.rngs.noise(), (self.joints,))


@jax.jit
def act(graphdef, state, observation):
    policy = nnx.merge(graphdef, state)
    return policy(observation), nnx.state(policy)


policy = Policy(3, nnx.Rngs(0, noise=1))
for mode in (policy.train, policy.eval):
    mode()
    action, state = act(*nnx.split(policy), jnp.ones(4))
    nnx.update(policy, state)
    print(action)
