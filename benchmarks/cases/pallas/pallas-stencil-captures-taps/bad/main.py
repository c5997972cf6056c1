import jax
import jax.experimental.pallas as pl
import jax.numpy as jnp


class ChannelGain:
    """Per-antenna calibration, fused with power detection."""

    def __init__(self, antennas):
        self.gains = jnp.linspace(0.9, 1.1, antennas)

    def kernel(self, volts_ref, power_ref):
        calibrated = volts_ref[:, :] * self.gains
        power_ref[:] = jnp.square(calibrated).sum(axis=0)

    def __call__(self, volts):
        result = jax.ShapeDtypeStruct(volts.shape[1:], volts.dtype)
        return pl.pallas_call(self.kernel, out_shape=result, interpret=True)(volts)


detector = ChannelGain(8)
print(detector(jnp.ones((4, 8))))
