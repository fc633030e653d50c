"""NumPy, SciPy and scikit-learn. Optimizers run to the loss that the peer has after 100 steps."""

import functools

import numpy as np
import scipy.optimize
from sklearn import neural_network

import lyapopt.sklearn
from benchmarks.entry_points.problem import PEER_STEPS, UNITS, loss_and_gradient, reached, start, table


def contests(size):
    X, y = table(size)
    problem = {"fun": loss_and_gradient, "x0": start(), "args": (X, y), "jac": True}

    def peer():
        return scipy.optimize.minimize(**problem, method="L-BFGS-B", tol=0, options={"maxiter": PEER_STEPS})

    goal, hook = {"target_loss": peer().fun, "gtol": 0}, lyapopt.scipy_method("quasi-newton")
    net = lyapopt.DenseNet((UNITS,))
    for name, ours in {
        "`minimize`": lambda: lyapopt.minimize(**problem, **goal).success,
        "`scipy_method`": lambda: scipy.optimize.minimize(**problem, method=hook, options=goal).success,
        "`train_many`, one start": lambda: lyapopt.train_many(net, X, y, starts=[start()], **goal).success[0],
    }.items():
        yield name, "L-BFGS-B", lambda ours=ours: reached(ours()), peer

    for kind, target in (("MLPRegressor", y), ("MLPClassifier", y > np.median(y))):
        shared = {"hidden_layer_sizes": (UNITS,), "activation": "tanh", "alpha": 0.1, "tol": 0, "random_state": 0}
        theirs = getattr(neural_network, kind)(**shared, solver="lbfgs", max_iter=PEER_STEPS).fit(X, target)
        ours = getattr(lyapopt.sklearn, kind)(**shared, standardize=False, max_iter=3 * PEER_STEPS).fit(X, target)
        low_enough = np.array(ours.loss_curve_) <= theirs.loss_
        ours.set_params(max_iter=int(low_enough.argmax()) + 1 if low_enough.any() else ours.max_iter)
        for method, arguments in (("fit", (X, target)), ("predict", (X,))):
            calls = [functools.partial(getattr(model, method), *arguments) for model in (ours, theirs)]
            missed = "" if low_enough.any() or method == "predict" else f", short of the peer on {len(X)} rows"
            yield f"`{kind}.{method}`{missed}", "scikit-learn's, L-BFGS", *calls
