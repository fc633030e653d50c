"""Algorithm 1 of Shi, Li, Hong and Sun: Adam, or with beta1 = 0 RMSprop. It needs no loss, so it has no search.

    m' = beta1 m + (1 - beta1) g        v' = beta2 v + (1 - beta2) g^2        x' = x - lr m' / (sqrt(v') + eps)

Everything here is elementwise, so `ops.sqrt`, `ops.maximum` and `ops.select` get whole arrays.
"""

import math
import warnings
from typing import NamedTuple

from lyapopt.core import checks
from lyapopt.core.ops import Array, Ops, Scalar, ratio

UNCORRECTED = math.inf
"""As a step count, it turns the bias correction off."""


class Shuffled(NamedTuple):
    beta1: Scalar
    beta2: Scalar
    eps: Scalar
    amsgrad: bool = False
    eps_in_sqrt: bool = False


class Moments(NamedTuple):
    first: Array
    second: Array
    peak: Array  # AMSGrad's largest second moment so far; unused otherwise


def checked(rule: Shuffled) -> Shuffled:
    beta1, beta2 = (checks.real(name, getattr(rule, name), 0, 1, closed=True) for name in ("beta1", "beta2"))
    if beta1 > math.sqrt(beta2):
        warnings.warn("beta1 exceeds sqrt(beta2), so not even full-batch convergence is guaranteed", stacklevel=4)
    return rule._replace(beta1=beta1, beta2=beta2, eps=checks.real("eps", rule.eps, 0, closed=True))


def initial_moments(rule: Shuffled, total: Array, largest_square: Array) -> Moments:
    """The paper's start, from the sum of the batches' gradients and their largest squares."""
    second = largest_square / (1 - rule.beta2)
    return Moments(total / (1 - rule.beta1), second, second)


def bias_corrections(rule: Shuffled, steps: Scalar) -> tuple[Scalar, Scalar]:
    """For moments that began at zero, on step number `steps`, from 1."""
    return 1 / (1 - rule.beta1**steps), 1 / (1 - rule.beta2**steps)


def shuffled_step(
    ops: Ops, rule: Shuffled, moments: Moments, grad: Array, lr: Scalar, corrections: tuple[Scalar, Scalar] = (1.0, 1.0)
) -> tuple[Moments, Array]:
    """The next moments, and what to subtract from the parameters. Where v and eps are zero, that is zero."""
    first = rule.beta1 * moments.first + (1 - rule.beta1) * grad
    second = rule.beta2 * moments.second + (1 - rule.beta2) * grad * grad
    peak = ops.maximum(moments.peak, second) if rule.amsgrad else second
    square = peak * corrections[1]
    root = ops.sqrt(square + rule.eps) if rule.eps_in_sqrt else ops.sqrt(square) + rule.eps
    return Moments(first, second, peak), ratio(ops, lr * corrections[0] * first, root)


def descended(params: Array, descent: Array, lr: Scalar, weight_decay: Scalar) -> Array:
    """The next parameters. The decay is decoupled, as in AdamW."""
    return params * (1 - lr * weight_decay) - descent
