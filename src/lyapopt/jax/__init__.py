"""The rules under jit and vmap, for any objective. docs/jax.md is the guide."""

from lyapopt.extras import require

require("jax", "jax", "optax")

from lyapopt.jax.many import minimize_many
from lyapopt.jax.minimize import Result, minimize
from lyapopt.jax.shuffled import shuffled_adam
from lyapopt.jax.transformations import as_optax

__all__ = ["Result", "as_optax", "minimize", "minimize_many", "shuffled_adam"]
