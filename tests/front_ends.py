"""Every front end behind one signature, so that a scenario is written once."""

import numpy as np

import lyapopt


def with_numpy(fun, x0, **options):
    return lyapopt.minimize(fun, np.asarray(x0), jac=True, **options)


FRONT_ENDS = {"numpy": with_numpy}
