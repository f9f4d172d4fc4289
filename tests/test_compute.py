"""The colour algebra and the noise, against NumPy, SciPy and published vectors."""

import numpy as np
import pytest
from lattices import dagger, random_algebra, trace
from scipy import stats
from scipy.linalg import expm

from argand.compute import group
from argand.compute.arrays import Scope
from argand.compute.cpu import Cpu
from argand.compute.lanes import uniform
from argand.compute.matrix import Matrix
from argand.compute.noise import Noise, Stream, philox
from argand.compute.plan import launch
from argand.compute.simd import Simd


def in_kernel(function, inputs, outputs, width=4):
    """function(values) -> values, for each row of inputs."""
    machine, count = Cpu(Simd(width)), inputs.shape[1]
    items = len(inputs) // width
    source, destination = machine.lanes(Scope.SHARED, items, count), machine.lanes(Scope.SHARED, items, outputs)
    source.data[0] = inputs.reshape(items, width, count).swapaxes(1, 2)

    def kernel(item, source, destination):
        for k, value in enumerate(function([source[item * count + k] for k in range(count)])):
            destination[item * outputs + k] = value

    machine.compile([launch(kernel, items, source, destination)])()
    return destination.data[0].swapaxes(1, 2).reshape(-1, outputs)


def on_matrices(function, matrices, width=4):
    n, flat = matrices.shape[-1], np.ascontiguousarray(matrices).view(float).reshape(len(matrices), -1)
    result = in_kernel(lambda parts: function(Matrix.identity(n).rebuilt(parts)).parts(), flat, 2 * n * n, width)
    return np.ascontiguousarray(result).view(complex).reshape(matrices.shape)


@pytest.mark.parametrize("n", range(2, 7))
def test_exponential_at_any_size(n):
    x = random_algebra(np.random.default_rng(n), (64,), n, 1.0, 0.3) * np.geomspace(1e-9, 20, 64)[:, None, None]
    x[0] = 0
    x[1] = np.triu(np.ones((n, n)), 1)  # nilpotent: it has no eigenbasis
    expected = expm(x)
    error = np.linalg.norm(on_matrices(group.exp, x) - expected, axis=(1, 2)) / np.linalg.norm(expected, axis=(1, 2))
    assert error.max() < 1e-13
    assert error[:48].max() < 1e-15


@pytest.mark.parametrize(("n", "width"), [(2, 1), (3, 2), (3, 8), (4, 4), (5, 4), (6, 4)])
def test_inverse_needs_no_pivot(n, width):
    a = np.random.default_rng(n).normal(size=(8, n, n, 2)).view(complex)[..., 0]
    a[0], a[1, 0, 0], a[2, 0, 0] = np.roll(np.eye(n), 1, 0), 1e-7, 0.05
    np.testing.assert_allclose(on_matrices(Matrix.inverse, a, width), np.linalg.inv(a), atol=1e-12)


@pytest.mark.parametrize("n", range(2, 7))
def test_generators_are_orthonormal(n):
    parts = in_kernel(lambda x: group.algebra_element(n, iter(x)).parts(), np.eye(n * n - 1), 2 * n * n, width=1)
    t = np.ascontiguousarray(parts).view(complex).reshape(-1, n, n) / 1j
    np.testing.assert_allclose(t, dagger(t))
    np.testing.assert_allclose(trace(t), 0, atol=1e-15)
    np.testing.assert_allclose(np.einsum("aij,bji->ab", t, t), np.eye(n * n - 1), atol=1e-15)


def test_philox_gives_the_vectors_of_random123():
    counters_and_keys = [
        [0] * 6,
        [0xFFFFFFFF] * 6,
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0],
    ]

    def words(x):
        x = [value.to_integer() for value in x]
        return [word[0].bits() for word in philox([np.array([word]) for word in x[:4]], x[5] << 32 | x[4])]

    assert in_kernel(words, np.array(counters_and_keys, float), 4, width=1).view(np.int64).tolist() == [
        [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8],
        [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ]


def normals(keys, stream=Stream.DYNAMICS, count=8):
    def draw(x):
        seed, replica, step, site, direction = (value.to_integer() for value in x)
        return Noise(seed, stream, replica, step).normals(site, direction, count)

    return in_kernel(draw, np.array(keys, float), count)


def test_noise_is_normal_and_uncorrelated():
    grid = np.indices((4, 8, 8, 128, 4))
    x = normals(grid.reshape(5, -1).T).reshape(*grid.shape[1:], 8)
    assert stats.kstest(x.ravel(), "norm").pvalue > 1e-3
    for power, mean, variance in (1, 0, 1), (2, 1, 2), (4, 3, 96):
        assert abs((x**power).mean() - mean) < 4 * np.sqrt(variance / x.size)
    for axis in range(x.ndim):
        for y in x, (x**2 - 1) / np.sqrt(2):
            assert abs((y * np.roll(y, 1, axis)).mean()) < 4 / np.sqrt(x.size)


def test_first_normals_are_box_muller_of_the_first_philox_words():
    u = (np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]) + 0.5) / 2**32
    expected = np.sqrt(-2 * np.log(u[::2])) * np.exp(2j * np.pi * (u[1::2] - 0.5))
    np.testing.assert_allclose(normals([[0] * 5] * 4, count=4)[0], expected.view(float), rtol=1e-12)


def test_no_two_keys_share_their_noise():
    high = [[2**40, 0, 0, 0, 0], [0, 2**20 - 1, 0, 0, 0], [0, 0, 2**32, 0, 0], [0, 0, 0, 2**29, 0]]
    keys = [[0] * 5, [1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 0, 0, 3], *high]
    drawn = np.concatenate([normals(keys, stream, 72) for stream in Stream])
    assert len(np.unique(drawn)) == drawn.size


def test_python_cannot_branch_on_a_kernels_value():
    with pytest.raises(TypeError, match="use `when` or `where`"):
        bool(uniform(1))
