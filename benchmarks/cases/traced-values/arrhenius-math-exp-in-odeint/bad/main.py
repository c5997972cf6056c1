import jax.numpy as jnp
from jax.experimental.ode import odeint

from kinetics import Reaction

REACTIONS = [Reaction(2.0, 900.0, heat=30.0), Reaction(0.5, 400.0, heat=-5.0)]


def reactor(state, t, cooling):
    concentration, temperature = state
    rates = [r.rate(temperature) * concentration for r in REACTIONS]
    heating = sum(r.heat * rate for r, rate in zip(REACTIONS, rates))
    return -sum(rates), heating - cooling * (temperature - 300.0)


print(odeint(reactor, (1.0, 320.0), jnp.linspace(0, 1, 5), 0.2))
