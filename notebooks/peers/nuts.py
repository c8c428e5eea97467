"""NumPyro's NUTS on the `journal` model of an all-ordinal table, with m fixed.

Like mixdc it merges repeated rows, marginalizes labels, tabulates each column's cells and works
in single precision.
"""

from time import process_time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import logsumexp, ndtr
from numpyro import distributions
from numpyro.infer import NUTS
from numpyro.infer.hmc import HMCState

from peers.table import Table


def sample_nuts(
    table: Table, prior: dict[str, float], chains: int, warmup: int, draws: int, seed: int
) -> dict[str, np.ndarray | float]:
    """Return each draw's log density at the test rows, (chains, draws, rows), and CPU times."""
    m, d = prior["fixed_components"], len(table.level_counts)
    rows, counts = np.unique(table.train.astype(int), axis=0, return_counts=True)
    mean, sd = table.train.mean(axis=0), table.train.std(axis=0, ddof=1)
    # The outer cells have finite bounds, since an infinite bound has no gradient.
    edges = [
        np.r_[-1e3, (np.arange(1, level_count) - 0.5 - mean[j]) / sd[j], 1e3]
        for j, level_count in enumerate(table.level_counts)
    ]

    def compute_log_density(draw: dict[str, jax.Array], codes: np.ndarray) -> jax.Array:
        sqrt_nu, log_terms = jnp.sqrt(draw["nu"]), jnp.log(draw["gamma"] / draw["gamma"].sum())
        for j in range(d):
            offsets = edges[j][:, None] * sqrt_nu[:, j] - draw["scaled_mu"][:, j]
            z = offsets * draw["inverse_sigma"][j]
            tail = ndtr(-jnp.abs(z))  # Differences of small tails keep their precision.
            signed = jnp.where(z > 0, -tail, tail)
            mass = signed[1:] - signed[:-1] + ((z[:-1] <= 0) & (z[1:] > 0))
            log_terms = log_terms + jnp.log(jnp.maximum(mass, 1e-30))[codes[:, j]]
        return logsumexp(log_terms, axis=1)

    def define_model() -> None:
        priors = {
            "gamma": distributions.Gamma(prior["a"] / m).expand([m]),
            "inverse_sigma": distributions.Gamma(prior["sigma_shape"], prior["sigma_rate"]).expand(
                [d]
            ),
            "nu": distributions.Gamma(prior["nu_shape"], prior["nu_rate"]).expand([m, d]),
            "scaled_mu": distributions.Normal(0, prior["mu_precision"] ** -0.5).expand([m, d]),
        }
        draw = {name: numpyro.sample(name, value) for name, value in priors.items()}
        numpyro.factor("rows", counts @ compute_log_density(draw, rows))

    kernel = NUTS(define_model)

    def run_iteration(state: HMCState, _: None) -> tuple[HMCState, jax.Array]:
        state = kernel.sample(state, (), {})
        draw = kernel.postprocess_fn((), {})(state.z)
        return state, compute_log_density(draw, table.test.astype(int))

    def run_chain(state: HMCState) -> jax.Array:
        return jax.lax.scan(run_iteration, state, length=warmup + draws)[1][warmup:]

    start = process_time()
    keys = jax.random.split(jax.random.PRNGKey(seed), chains)
    states = [kernel.init(key, warmup, None, (), {}) for key in keys]
    compiled = jax.jit(run_chain).lower(states[0]).compile()
    compile_seconds, start = process_time() - start, process_time()
    traces = np.array([compiled(state) for state in states])
    return {
        "traces": traces,
        "cpu_seconds": process_time() - start,
        "compile_seconds": compile_seconds,
    }
