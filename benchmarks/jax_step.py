"""The same SL(3,C) Euler step in JAX, written for speed: colours lead, so that XLA vectorises over the sites."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
ONE = np.eye(3).reshape(3, 3, 1, 1, 1, 1)


def mul(a, b):
    """As a reduction: XLA fuses a sum of three terms into each of its uses, which is ten times slower."""
    return (a[:, :, None] * b[None]).sum(1)


def inverse(a):
    def cofactor(i, j):
        return a[j - 2, i - 2] * a[j - 1, i - 1] - a[j - 2, i - 1] * a[j - 1, i - 2]

    return jnp.array([[cofactor(i, j) for j in range(3)] for i in range(3)])


def trace(a):
    return a[0, 0] + a[1, 1] + a[2, 2]


def exp(x):
    square = mul(x, x)
    t, d = trace(square) / 2, trace(mul(square, x)) / 3
    c0 = c1 = c2 = 0.0
    for k in range(17, -1, -1):
        c0, c1, c2 = c2 * d + 1 / math.factorial(k), c2 * t + c0, c1
    return c0 * ONE + c1 * x + c2 * square


def drift(u, beta):
    """Of u[mu][row, column, x, y, z, t], with each plaquette multiplied out once."""
    total = [0] * 4
    for mu, nu in itertools.combinations(range(4), 2):
        p = mul(mul(u[mu], jnp.roll(u[nu], -1, 2 + mu)), inverse(mul(u[nu], jnp.roll(u[mu], -1, 2 + nu))))
        f = p - inverse(p)
        total[mu] += f - jnp.roll(mul(mul(inverse(u[nu]), f), u[nu]), 1, 2 + nu)
        total[nu] -= f - jnp.roll(mul(mul(inverse(u[mu]), f), u[mu]), 1, 2 + mu)
    return [-beta / 6 * (f - trace(f) / 3 * ONE) for f in total]


def noise(key, shape):
    n = jax.random.normal(key, (8, *shape))
    a, b, c = (n[:3] + 1j * n[3:6]) * math.sqrt(0.5)
    d3, d8 = 1j * n[6] * math.sqrt(0.5), 1j * n[7] / math.sqrt(6)
    return jnp.array([[d8 + d3, a, b], [-a.conj(), d8 - d3, c], [-b.conj(), -c.conj(), -2 * d8]])


@jax.jit
def euler(u, key, beta, size):
    key, *keys = jax.random.split(key, 5)
    moves = [size * k + jnp.sqrt(2 * size) * noise(s, k.shape[2:]) for k, s in zip(drift(u, beta), keys, strict=True)]
    return [mul(exp(x), link) for x, link in zip(moves, u, strict=True)], key


def step(shape):
    """A function that takes one step."""
    state = [[jnp.asarray(ONE + np.zeros(shape, complex))] * 4, jax.random.key(1, impl="rbg")]

    def take():
        state[:] = jax.block_until_ready(euler(*state, 6 + 0.01j, 0.004))

    return take
