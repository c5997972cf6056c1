from dataclasses import dataclass
from typing import Sequence


@dataclass(frozen=True)
class RenderConfig:
    bands: Sequence[int]
    near: float = 2.0
    far: float = 6.0
    samples: int = 16


def load_config(levels, **overrides):
    bands = list(range(levels))
    return RenderConfig(bands=bands, **overrides)
