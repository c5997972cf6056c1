import cmath

import jax
import jax.numpy as jnp


class Transform:
    def __call__(self, x):
        return x


class Radix2(Transform):
    def __call__(self, x):
        return self.transform(super().__call__(x))

    def transform(self, x):
        (n,) = x.shape
        return x if n == 1 else self.butterfly(x[0::2], x[1::2])

    def butterfly(self, even, odd):
        half = even.size
        twiddle = jnp.array([cmath.exp(-1j * cmath.pi * k / half) for k in range(half)])
        even, odd = self.transform(even), twiddle * self.transform(odd)
        return jnp.concatenate([even + odd, even - odd])


class Padded(Transform):
    def __call__(self, x):
        n = 1 << (len(x) - 1).bit_length()
        return super().__call__(jnp.pad(x, (0, n - len(x))))


class FFT(Padded, Radix2):
    pass


print(jax.jit(FFT())(jnp.arange(6.0)))
