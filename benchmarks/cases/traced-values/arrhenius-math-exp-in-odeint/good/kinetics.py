from dataclasses import dataclass
from jax.numpy import exp

GAS_CONSTANT = 8.314


@dataclass
class Reaction:
    prefactor: float
    activation: float
    heat: float = 0.0

    def rate(self, temperature):
        return self.prefactor * exp(-self.activation / (GAS_CONSTANT * temperature))
