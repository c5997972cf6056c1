from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np


@dataclass(eq=False)
class Alphabet:
    letters: list
    masses: np.ndarray


@dataclass
class Options:
    k: int = 2
    notes: dict = field(default_factory=dict)

    def __hash__(self):
        return hash(self.k)


@partial(jax.jit, static_argnums=(1, 2))
def kmer_spectrum(sequence, alphabet: Alphabet, options: Options):
    base, k = len(alphabet.letters), options.k
    codes = sum(sequence[i : len(sequence) - k + 1 + i] * base**i for i in range(k))
    mass = jnp.asarray(alphabet.masses)[sequence].sum()
    return jnp.bincount(codes, length=base**k), mass


dna = Alphabet(list("ACGT"), np.array([313.2, 289.2, 329.2, 304.2]))
print(kmer_spectrum(jnp.array([0, 1, 2, 3, 0, 1]), dna, Options(notes={"run": 1})))
