"""Every front end behind one signature, so that a scenario is written once."""

import functools
from types import SimpleNamespace

import numpy as np

import lyapopt


def with_numpy(fun, x0, **options):
    return lyapopt.minimize(fun, np.asarray(x0), jac=True, **options)


def with_torch(fun, x0, method="quasi-newton", state=None, **options):
    import torch

    from lyapopt.core.rule import as_rule
    from lyapopt.torch.search_optimizer import SearchOptimizer

    x = torch.tensor(np.asarray(x0), requires_grad=True)
    optimizer = SearchOptimizer([x], as_rule(method), 1, None)
    if state is not None:
        optimizer.load_state_dict(state["whole"])

    def closure():
        value, x.grad = fun(x.detach(), torch)
        return value

    result = optimizer.minimize(closure, **options)
    saved = optimizer.state_dict()
    return SimpleNamespace(**vars(result), x=x.detach().numpy(), state=saved["state"]["run"] | {"whole": saved})


def with_torch_as_on_a_device(fun, x0, **options):
    from unittest import mock

    from lyapopt.torch.ops import DeviceOps

    with mock.patch("lyapopt.torch.driver.ops_for", lambda device: DeviceOps()):
        return with_torch(fun, x0, **options)


@functools.cache
def with_given_gradient(fun):
    import jax
    import jax.numpy as jnp

    objective = jax.custom_vjp(lambda x: fun(x, jnp)[0])
    objective.defvjp(lambda x: fun(x, jnp), lambda grad, weight: (weight * grad,))
    return objective


def with_jax(fun, x0, **options):
    import jax

    with jax.enable_x64():
        result = lyapopt.jax.minimize(with_given_gradient(fun), np.asarray(x0), **options)
    arrays = jax.tree.map(np.asarray, result)._replace(status=result.status)
    return SimpleNamespace(**arrays._asdict(), success=result.success, message=result.message)


FRONT_ENDS = {"numpy": with_numpy, "torch": with_torch, "torch-device": with_torch_as_on_a_device, "jax": with_jax}
