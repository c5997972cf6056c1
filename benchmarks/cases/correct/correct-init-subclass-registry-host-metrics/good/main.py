import jax
import jax.numpy as jnp
import numpy as np


class Metric:
    on_device, on_host = {}, {}

    def __init_subclass__(cls, traceable=True, **kwargs):
        super().__init_subclass__(**kwargs)
        (Metric.on_device if traceable else Metric.on_host)[cls.__name__.lower()] = cls()


class Brier(Metric):
    def __call__(self, p, y):
        return jnp.mean((p - y) ** 2)


class AUC(Metric, traceable=False):
    def __call__(self, p, y):
        positive, negative = np.asarray(p[y == 1]), np.asarray(p[y == 0])
        return float(np.mean(positive[:, None] > negative))


@jax.jit
def forward(logits, y):
    p = jax.nn.sigmoid(logits)
    return p, {name: metric(p, y) for name, metric in Metric.on_device.items()}


y = jnp.array([0, 1, 1, 0])
p, report = forward(jnp.array([-1.0, 2.0, 0.3, 0.5]), y)
report.update((name, metric(p, y)) for name, metric in Metric.on_host.items())
print(report)
