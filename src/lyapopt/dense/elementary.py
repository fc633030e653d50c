"""exp, log(1 + x), tanh, sine and cosine on vector registers: a range reduction, then short polynomials."""

import math
from fractions import Fraction

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from lyapopt.dense.simd import Lanes

_LOG_2 = Fraction("0.693147180559945309417232121458176568075500")
_PI = Fraction("3.141592653589793238462643383279502884197169")


def exp_fraction(x: Lanes) -> tuple[Lanes, Lanes]:
    """exp(x) as numerator and denominator, so that a caller who divides anyway divides once.

    It is zero where it would be subnormal, and infinite from a factor sqrt(2) below overflow.
    """
    limit = np.finfo(x.dtype).maxexp
    power, even, odd = _exp_parts(x.clip((1 - limit) * math.log(2), limit * math.log(2)), rate=1, pieces=2)
    return power * (even + odd), even - odd


def exp(x: Lanes) -> Lanes:
    numerator, denominator = exp_fraction(x)
    return numerator / denominator


def log1p_of_fraction(x: Lanes) -> Lanes:
    """log(1 + x) for x from 0 to 1, as twice the inverse tanh of x / (2 + x)."""
    s = x / (2 + x)
    series, degree = [2 / (2 * n + 3) for n in range(24)], 4 if x.dtype == np.float32 else 10
    return (x - s * x) + s * (s * s) * _polynomial(s * s, series, (0, 1 / 9), degree)  # 2 s, exact for a tiny x


def tanh(x: Lanes) -> Lanes:
    # One piece of log 2 is enough: where its error would show, tanh has flattened.
    power, even, odd = _exp_parts(x.clip(-20, 20), rate=2, pieces=1)
    above, below = even + odd, even - odd
    return ((power - 1) * above + (odd + odd)) / (power * above + below)


def sin_cos(x: Lanes) -> tuple[Lanes, Lanes]:
    single = x.dtype == np.float32
    bits = 12 if single else 33
    marked, r = _reduce(x, _PI, bits, pieces=3, bias=0)
    sign = marked.shift_bits(8 * x.dtype.itemsize - 1)
    r2, interval, degree = r * r, (0, 1.02 * (math.pi / 2) ** 2), 4 if single else 7
    sine = _polynomial(r2, [(-1) ** (n + 1) / math.factorial(2 * n + 3) for n in range(14)], interval, degree)
    cosine = _polynomial(r2, [(-1) ** (n + 1) / math.factorial(2 * n + 2) for n in range(14)], interval, degree)
    # Past this size the reduction is no longer exact, so those lanes go to libm.
    large = x.call("fabs") > 2.0 ** (np.finfo(x.dtype).nmant + 1 - bits)
    return (
        (r + r * r2 * sine).xor_bits(sign).patched(large, lambda: x.call("sin")),
        (1 + r2 * cosine).xor_bits(sign).patched(large, lambda: x.call("cos")),
    )


def _exp_parts(x: Lanes, rate: int, pieces: int) -> tuple[Lanes, Lanes, Lanes]:
    """exp(rate x) = power (even + odd) / (even - odd): a power of two times a Pade approximant."""
    info, single = np.finfo(x.dtype), x.dtype == np.float32
    marked, r = _reduce(x, _LOG_2 / rate, 12 if single else 33, pieces, bias=info.maxexp - 1)
    order = 3 if single else 6
    terms = [math.comb(order, n) / math.perm(2 * order, n) * rate**n for n in range(order + 1)]
    if rate > 1:  # tanh cannot overflow, so its terms may be scaled: a leading 1 saves a multiplication
        terms = [term / terms[-1] for term in terms]
    square = r * r
    return marked.shift_bits(info.nmant), _horner(square, terms[::2]), r * _horner(square, terms[1::2])


def _reduce(x: Lanes, period: Fraction, bits: int, pieces: int, bias: int) -> tuple[Lanes, Lanes]:
    """Write x = k period + r. Returns a float whose lowest bits hold k + bias, and r."""
    rounder = 1.5 * 2.0 ** np.finfo(x.dtype).nmant + bias
    marked = x * float(1 / period) + rounder
    k = marked - rounder
    for _ in range(pieces - 1):
        # A piece of few bits times k is exact, with or without a fused multiply-add.
        mantissa, exponent = math.frexp(period)
        piece = math.ldexp(round(math.ldexp(mantissa, bits)), exponent - bits)
        x, period = x - k * piece, period - Fraction(piece)
    return marked, x - k * float(period)


def _polynomial(x: Lanes, series: list[float], interval: tuple[float, float], degree: int) -> Lanes:
    """A Taylor series cut to `degree` in the Chebyshev basis, which spreads the error over the interval."""
    shortened = Polynomial(series).convert(kind=Chebyshev, domain=interval).truncate(degree + 1)
    return _horner(x, [float(c) for c in shortened.convert(kind=Polynomial).coef])


def _horner(x: Lanes, coefficients: list[float]) -> Lanes:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total
