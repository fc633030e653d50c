"""exp, expm1, sine and cosine on vector registers: a range reduction, then a short polynomial."""

import math
from fractions import Fraction

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from lyapopt.dense.simd import Lanes

_LOG_2 = Fraction("0.693147180559945309417232121458176568075500")
_PI = Fraction("3.141592653589793238462643383279502884197169")


def exp(x: Lanes) -> Lanes:
    """Zero where the result would be subnormal, and infinite from a factor sqrt(2) below overflow."""
    limit = np.finfo(x.dtype).maxexp
    power, rest = _exp_parts(x.clip((1 - limit) * math.log(2), limit * math.log(2)))
    return power * (1 + rest)


def expm1_in_range(x: Lanes) -> Lanes:
    """exp(x) - 1, for |x| at most 80."""
    power, rest = _exp_parts(x)
    return power * rest + (power - 1)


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


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """2^k and exp(r) - 1, where x = k log 2 + r."""
    info, single = np.finfo(x.dtype), x.dtype == np.float32
    marked, r = _reduce(x, _LOG_2, bits=12 if single else 33, pieces=2, bias=info.maxexp - 1)
    series = [1 / math.factorial(n + 2) for n in range(18)]
    tail = _polynomial(r, series, (-0.35, 0.35), degree=4 if single else 9)
    return marked.shift_bits(info.nmant), r + r * r * tail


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
    coefficients = [float(c) for c in shortened.convert(kind=Polynomial).coef]
    # Two chains in x^2 halve the latency of Horner's rule.
    square = x * x
    even, odd = (_horner(square, coefficients[first::2]) for first in (0, 1))
    return even + x * odd


def _horner(x: Lanes, coefficients: list[float]) -> Lanes:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total
