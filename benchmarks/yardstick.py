"""S, the unit of the speed goals: the plainest fast form of an SL(3,C) Euler step, per link, on 8⁴ sites.

Each lane holds a lattice of its own, so no hop crosses lanes. There are three passes, the exponential has no
scaling, and nothing restores the determinant. It shares no code with argand, so that tuning argand cannot move it.
"""

import itertools
import operator

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from argand.compute.simd import Simd

WIDTH = Simd.native().width
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
PAIR = ir.LiteralStructType([VECTOR, VECTOR])
FUSE = ("contract", "nsz")


class Lanes(types.Type):
    def __init__(self):
        super().__init__(name=f"Lanes{WIDTH}")


lanes = Lanes()


@register_model(Lanes)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, PAIR)


def _splat(b, x):
    first = b.insert_element(ir.Constant(VECTOR, ir.Undefined), x, ir.IntType(32)(0))
    return b.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH))


def _parts(b, value):
    return b.extract_value(value, 0), b.extract_value(value, 1)


def _pack(b, re, im):
    return b.insert_value(b.insert_value(ir.Constant(PAIR, ir.Undefined), re, 0), im, 1)


def _primitive(formula, *kinds):
    """An intrinsic from formula(builder, parts of each lane argument or a splat of each float) -> (re, im)."""

    def generate(context, b, signature, args):
        flat = [
            p for kind, a in zip(kinds, args, strict=True) for p in (_parts(b, a) if kind == lanes else [_splat(b, a)])
        ]
        return _pack(b, *formula(b, *flat))

    typed = lanes(*kinds), generate
    return intrinsic([lambda _, x: typed, lambda _, x, y: typed, lambda _, x, y, z: typed][len(kinds) - 1])


def _fma(b, x, y, z):
    fma = cgutils.get_or_insert_function(b.module, ir.FunctionType(VECTOR, [VECTOR] * 3), f"llvm.fmuladd.v{WIDTH}f64")
    return b.call(fma, [x, y, z])


ZERO = ir.Constant(VECTOR, [0.0] * WIDTH)
real = types.float64
constant = _primitive(lambda b, x: (x, ZERO), real)
conj = _primitive(lambda b, r, i: (r, b.fneg(i)), lanes)
times_i = _primitive(lambda b, r, i: (b.fneg(i), r), lanes)
real_part = _primitive(lambda b, r, i: (r, ZERO), lanes)
imag_part = _primitive(lambda b, r, i: (i, ZERO), lanes)
_add = _primitive(lambda b, r, i, s, j: (b.fadd(r, s, flags=FUSE), b.fadd(i, j, flags=FUSE)), lanes, lanes)
_sub = _primitive(lambda b, r, i, s, j: (b.fsub(r, s, flags=FUSE), b.fsub(i, j, flags=FUSE)), lanes, lanes)
_scale = _primitive(lambda b, x, r, i: (b.fmul(x, r, flags=FUSE), b.fmul(x, i, flags=FUSE)), real, lanes)
_mul = _primitive(
    lambda b, r, i, s, j: (_fma(b, r, s, b.fneg(b.fmul(i, j))), _fma(b, r, j, b.fmul(i, s))), lanes, lanes
)
mul_add = _primitive(
    lambda b, r, i, s, j, t, k: (_fma(b, r, s, _fma(b, b.fneg(i), j, t)), _fma(b, r, j, _fma(b, i, s, k))),
    lanes,
    lanes,
    lanes,
)


def _operator(symbol, implementation, *kinds):
    overload(symbol, jit_options={"forceinline": True})(
        lambda x, y: (lambda x, y: implementation(x, y)) if (x, y) == kinds else None
    )


_operator(operator.add, _add, lanes, lanes)
_operator(operator.sub, _sub, lanes, lanes)
_operator(operator.mul, _mul, lanes, lanes)
_operator(operator.mul, _scale, real, lanes)


def _addresses(context, b, kind, array, index):
    base = b.bitcast(context.make_array(kind)(context, b, array).data, VECTOR.as_pointer())
    twice = b.add(index, index)
    return b.gep(base, [twice]), b.gep(base, [b.add(twice, index.type(1))])


@intrinsic
def load(_, array, index):
    def generate(context, b, signature, args):
        return _pack(b, *(b.load(p, align=8) for p in _addresses(context, b, array, *args)))

    return lanes(array, types.int64), generate


@intrinsic
def store(_, array, index, value):
    def generate(context, b, signature, args):
        for part, p in zip(_parts(b, args[2]), _addresses(context, b, array, *args[:2]), strict=True):
            b.store(part, p, align=8)

    return types.void(array, types.int64, lanes), generate


u32, u64 = np.uint32, np.uint64
scalar = njit(forceinline=True, fastmath=True, error_model="numpy")


@intrinsic
def _bits(_, x):
    return types.int64(types.float64), lambda c, b, s, a: b.bitcast(a[0], c.get_value_type(types.int64))


@intrinsic
def _float(_, x):
    return types.float64(types.int64), lambda c, b, s, a: b.bitcast(a[0], c.get_value_type(types.float64))


@scalar
def philox(a, b, c, d, k0, k1):
    for _ in range(10):
        p, q = u64(0xD2511F53) * u64(a), u64(0xCD9E8D57) * u64(c)
        a, b, c, d = u32(u32(q >> u64(32)) ^ b ^ k0), u32(q), u32(u32(p >> u64(32)) ^ d ^ k1), u32(p)
        k0, k1 = u32(k0 + u32(0x9E3779B9)), u32(k1 + u32(0xBB67AE85))
    return a, b, c, d


@scalar
def _uniform(high, low):
    """In (0, 1), from 52 random bits."""
    return _float(0x3FF0000000000000 | (np.int64(high) << 20) | (np.int64(low) >> 12)) - (1 - 2.0**-53)


@scalar
def _log(x):
    exponent = (_bits(x) - 0x3FE6A09E667F3BCD) >> 52
    m = _float(_bits(x) - (exponent << 52))
    s = (m - 1) / (m + 1)
    series = 0.0
    for k in range(19, 0, -2):
        series = series * s * s + 1 / k
    return 2 * s * series + exponent * 0.6931471805599453


@scalar
def _turn(u):
    """cos and sin of an angle that is uniform on the circle: a series at a quarter of it, doubled twice."""
    x = (u - 0.5) * (np.pi / 2)
    c = s = 1.0
    for k in range(16, 0, -2):
        c, s = 1 - c * (x * x) * (1 / (k * (k - 1))), 1 - s * (x * x) * (1 / (k * (k + 1)))
    s *= x
    c, s = c * c - s * s, 2 * c * s
    return c * c - s * s, 2 * c * s


@njit(fastmath=True, error_model="numpy")
def fill_normal(out, seed, step, site):
    half = len(out) // 2
    first, second = out[:half], out[half:]
    for n in range(half):
        a, b, c, d = philox(u32(n), u32(site), u32(step), u32(step >> 32), u32(seed), u32(seed >> 32))
        radius = np.sqrt(-2 * _log(_uniform(a, b)))
        cos, sin = _turn(_uniform(c, d))
        first[n], second[n] = radius * cos, radius * sin


inline = njit(forceinline=True, error_model="numpy", _nrt=False)
kernel = njit(error_model="numpy", fastmath={"contract"})


@inline
def get(field, n):
    k = 9 * n
    return (
        load(field, k),
        load(field, k + 1),
        load(field, k + 2),
        load(field, k + 3),
        load(field, k + 4),
        load(field, k + 5),
        load(field, k + 6),
        load(field, k + 7),
        load(field, k + 8),
    )


@inline
def put(field, n, a):
    k = 9 * n
    store(field, k, a[0])
    store(field, k + 1, a[1])
    store(field, k + 2, a[2])
    store(field, k + 3, a[3])
    store(field, k + 4, a[4])
    store(field, k + 5, a[5])
    store(field, k + 6, a[6])
    store(field, k + 7, a[7])
    store(field, k + 8, a[8])


@inline
def row_times(x, y, z, b):
    return (
        mul_add(z, b[6], mul_add(y, b[3], x * b[0])),
        mul_add(z, b[7], mul_add(y, b[4], x * b[1])),
        mul_add(z, b[8], mul_add(y, b[5], x * b[2])),
    )


@inline
def mul(a, b):
    return row_times(a[0], a[1], a[2], b) + row_times(a[3], a[4], a[5], b) + row_times(a[6], a[7], a[8], b)


@inline
def add(a, b):
    return (
        a[0] + b[0],
        a[1] + b[1],
        a[2] + b[2],
        a[3] + b[3],
        a[4] + b[4],
        a[5] + b[5],
        a[6] + b[6],
        a[7] + b[7],
        a[8] + b[8],
    )


@inline
def sub(a, b):
    return (
        a[0] - b[0],
        a[1] - b[1],
        a[2] - b[2],
        a[3] - b[3],
        a[4] - b[4],
        a[5] - b[5],
        a[6] - b[6],
        a[7] - b[7],
        a[8] - b[8],
    )


@inline
def scale(s, a):
    return (s * a[0], s * a[1], s * a[2], s * a[3], s * a[4], s * a[5], s * a[6], s * a[7], s * a[8])


@inline
def shift(a, s):
    return (a[0] + s, a[1], a[2], a[3], a[4] + s, a[5], a[6], a[7], a[8] + s)


@inline
def trace(a):
    return a[0] + a[4] + a[8]


@inline
def traceless(a):
    return shift(a, (-1 / 3) * trace(a))


@inline
def inverse(a):
    """The adjugate: the inverse where det a = 1."""
    return (
        a[4] * a[8] - a[5] * a[7],
        a[2] * a[7] - a[1] * a[8],
        a[1] * a[5] - a[2] * a[4],
        a[5] * a[6] - a[3] * a[8],
        a[0] * a[8] - a[2] * a[6],
        a[2] * a[3] - a[0] * a[5],
        a[3] * a[7] - a[4] * a[6],
        a[1] * a[6] - a[0] * a[7],
        a[0] * a[4] - a[1] * a[3],
    )


@inline
def exp(x):
    """exp of a traceless matrix by Cayley-Hamilton, x^3 = t x + d: good to rounding for |x| below about 1.5."""
    square = mul(x, x)
    t = 0.5 * trace(square)
    d = (1 / 3) * trace(mul(square, x))
    one = constant(1.0)
    c0, c1, c2 = one, constant(0.0), constant(0.0)
    for n in range(20, 0, -1):
        c0, c1, c2 = one + (1 / n) * (c2 * d), (1 / n) * mul_add(c2, t, c0), (1 / n) * c1
    return shift(add(scale(c1, x), scale(c2, square)), c0)


@kernel
def field_strength(u, up, f):
    """f[x, plane] = P - 1/P. Each plaquette is multiplied out once and serves its four links."""
    for x in range(len(up)):
        plane = 0
        for mu in range(3):
            for nu in range(mu + 1, 4):
                p = mul(
                    mul(get(u, 4 * x + mu), get(u, 4 * up[x, mu] + nu)),
                    inverse(mul(get(u, 4 * x + nu), get(u, 4 * up[x, nu] + mu))),
                )
                put(f, 6 * x + plane, sub(p, inverse(p)))
                plane += 1


@kernel
def gauge_drift(u, down, f, beta, drift):
    """drift[x, mu] = i sum_a t_a v_a: the covariant divergence of f."""
    for x in range(len(down)):
        for mu in range(4):
            total = scale(0.0, get(u, 4 * x + mu))
            for nu in range(4):
                if nu != mu:
                    low, high = min(mu, nu), max(mu, nu)
                    plane, y = low * (5 - low) // 2 + high - 1, down[x, nu]
                    link = get(u, 4 * y + nu)
                    term = sub(get(f, 6 * x + plane), mul(mul(inverse(link), get(f, 6 * y + plane)), link))
                    total = add(total, term) if mu < nu else sub(total, term)
            put(drift, 4 * x + mu, scale(-beta / 6, traceless(total)))


@inline
def algebra_noise(normals, k):
    """i sum_a t_a n_a for eight unit normals, read as four lane values."""
    r = np.sqrt(0.5)
    a, b, c, d = r * load(normals, k), r * load(normals, k + 1), r * load(normals, k + 2), load(normals, k + 3)
    d3, d8 = r * times_i(real_part(d)), np.sqrt(1 / 6) * times_i(imag_part(d))
    return (d8 + d3, a, b, -1.0 * conj(a), d8 - d3, c, -1.0 * conj(b), -1.0 * conj(c), -2.0 * d8)


@kernel
def advance(u, drift, factors, seed, step, out):
    """out = exp(factors[0] drift + factors[1] noise) u. The same (seed, step) gives the same noise."""
    normals = np.empty(32 * WIDTH)
    drift_factor, noise_factor = load(factors, 0), load(factors, 1)
    for x in range(len(u)):
        fill_normal(normals, seed, step, x)
        for mu in range(4):
            move = add(scale(drift_factor, get(drift, 4 * x + mu)), scale(noise_factor, algebra_noise(normals, 4 * mu)))
            put(out, 4 * x + mu, mul(exp(move), get(u, 4 * x + mu)))


def zeros(*shape):
    """A field of lane values on a cache-line boundary."""
    raw = np.zeros(int(np.prod(shape)) * 2 * WIDTH + 8)
    start = -raw.ctypes.data % 64 // 8
    return raw[start : start + len(raw) - 8].reshape(*shape, 2, WIDTH)


LINKS = 4 * 8**4


def passes():
    """The three passes of a step. S is the sum of their best times, each with its data already in the cache."""
    sites = np.arange(8**4 // WIDTH).reshape(4, 4, 4, -1)
    up, down = (np.stack([np.roll(sites, by, d).ravel() for d in range(4)], 1) for by in (-1, 1))
    u, f, drift, factors = zeros(sites.size, 4, 9), zeros(sites.size, 6, 9), zeros(sites.size, 4, 9), zeros(2)
    u[:, :, ::4, 0] = 1
    factors[0, 0], factors[1, 0] = 0.01, np.sqrt(0.02)
    steps = itertools.count()
    return [
        lambda: field_strength(u, up, f),
        lambda: gauge_drift(u, down, f, 6.0, drift),
        lambda: advance(u, drift, factors, 1, next(steps), u),
    ]
