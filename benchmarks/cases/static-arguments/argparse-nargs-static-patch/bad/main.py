import argparse

import jax
import jax.numpy as jnp


@jax.jit(static_argnames=["patch"])
def patchify(images, patch):
    batch, height, width, channels = images.shape
    ph, pw = patch
    x = images.reshape(batch, height // ph, ph, width // pw, pw, channels)
    return x.swapaxes(2, 3).reshape(batch, -1, ph * pw * channels)


def parse_args():
    parser = argparse.ArgumentParser(description="Tokenise satellite tiles")
    parser.add_argument("--patch", type=int, nargs=2, default=[4, 4])
    parser.add_argument("--size", type=int, default=16)
    return parser.parse_args()


def main():
    args = parse_args()
    tiles = jnp.ones((2, args.size, args.size, 3))
    print(patchify(tiles, args.patch).shape)


if __name__ == "__main__":
    main()
