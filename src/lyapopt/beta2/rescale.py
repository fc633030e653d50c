from lyapopt.core import checks


def rescale_beta2(beta2: float, from_batch: float, to_batch: float) -> float:
    """The beta2 whose half-life, counted in samples, is the same at another batch size.

    >>> round(rescale_beta2(0.99, from_batch=32, to_batch=8), 5)
    0.99749
    """
    ratio = checks.real("to_batch", to_batch, 0) / checks.real("from_batch", from_batch, 0)
    return checks.real("beta2", beta2, 0, 1, closed=True) ** ratio
