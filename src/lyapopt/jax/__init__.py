"""The rules under jit and vmap, for any objective. docs/jax.md is the guide."""

from lyapopt.extras import require

require("jax", "jax", "optax")

from lyapopt.jax.many import minimize_many  # noqa: E402
from lyapopt.jax.minimize import Result, minimize  # noqa: E402
from lyapopt.jax.transformations import as_optax  # noqa: E402

__all__ = ["Result", "as_optax", "minimize", "minimize_many"]
