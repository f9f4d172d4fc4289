"""Random elements of SU(n) and of its algebra, as [*shape, row, column], in NumPy."""

import numpy as np


def momenta(shape: tuple[int, ...], n: int, random: np.random.Generator) -> np.ndarray:
    """i Σ p_a t_a, for unit normals p_a."""
    real = random.standard_normal((*shape, n, n))
    diagonal = np.einsum("...ii->...i", real)
    diagonal -= diagonal.mean(axis=-1, keepdims=True)
    found = np.empty(real.shape, complex)
    found.real, found.imag = real - real.mT, real + real.mT
    return found * 0.5


def exponential(p: np.ndarray) -> np.ndarray:
    angles, vectors = np.linalg.eigh(-1j * p)
    return (vectors * np.exp(1j * angles)[..., None, :]) @ vectors.conj().mT


def centre(shape: tuple[int, ...], n: int, random: np.random.Generator) -> np.ndarray:
    """Roots of one, other than one itself."""
    return np.exp(2j * np.pi / n * random.integers(1, n, shape))


def restored(a: np.ndarray) -> np.ndarray:
    """Gram–Schmidt into SU(n)."""
    q, r = np.linalg.qr(a)
    q *= np.sign(r.diagonal(0, -2, -1))[..., None, :]
    q[..., 0] /= np.linalg.det(q)[..., None]
    return q


def haar(shape: tuple[int, ...], n: int, random: np.random.Generator) -> np.ndarray:
    return restored(random.standard_normal((*shape, n, n, 2)).view(complex)[..., 0])
