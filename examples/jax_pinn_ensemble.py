"""64 physics-informed networks for an oscillator that is observed only early, and the band that they span.

    u'' + 0.5 u' + 25 u = 0

The equation is imposed up to t = 2 and not beyond, so there the members part. The band shows where they disagree:
it is no calibrated error bar.
"""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt

import lyapopt.jax


def exact(t):
    return jnp.exp(-0.25 * t) * jnp.cos(jnp.sqrt(25 - 0.25**2) * t)


def init(key, width=16):
    slopes, centres, weights = jax.random.normal(key, (3, width))
    return {"slopes": 2 * slopes, "centres": 1 + centres, "weights": weights / width}


def network(params, t):
    return params["weights"] @ jnp.tanh(params["slopes"] * (t - params["centres"]))


def loss(params, times, readings, points):
    def residual(t):
        velocity = jax.grad(network, 1)
        return jax.grad(velocity, 1)(params, t) + 0.5 * velocity(params, t) + 25 * network(params, t)

    misfit = jax.vmap(network, (None, 0))(params, times) - readings
    return jnp.mean(misfit**2) + 1e-2 * jnp.mean(jax.vmap(residual)(points) ** 2)


def main(members=64, plot="ensemble.png"):
    times = jnp.linspace(0, 0.6, 8)
    starts = jax.vmap(init)(jax.random.split(jax.random.key(0), members))
    data = (times, exact(times), jnp.linspace(0, 2, 80))
    study = lyapopt.jax.minimize_many(loss, starts, data, target_loss=1e-5, max_steps=2000, progress=True)
    print(study)

    grid = jnp.linspace(0, 3, 200)
    trained = jax.vmap(study.unflatten)(study.params[study.success])
    curves = jax.vmap(jax.vmap(network, (None, 0)), (0, None))(trained, grid)
    low, median, high = jnp.quantile(curves, jnp.array([0.05, 0.5, 0.95]), axis=0)

    figure, axis = plt.subplots(figsize=(7, 3.6), layout="constrained")
    axis.fill_between(grid, low, high, alpha=0.3, label="middle 90% of the members")
    axis.plot(grid, median, label="median")
    axis.plot(grid, exact(grid), "k--", linewidth=1, label="exact")
    axis.plot(times, exact(times), "ko", label="readings")
    axis.set(xlabel="t", ylabel="u")
    axis.legend(loc="upper center")
    figure.savefig(plot, dpi=100)
    return float(jnp.abs(median - exact(grid))[grid <= 2].max())


if __name__ == "__main__":
    main()
