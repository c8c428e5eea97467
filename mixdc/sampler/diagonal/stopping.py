"""When to stop sampling: R-hat of quantities that are invariant to label switching."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
lazy from arviz_stats.base import array_stats

from mixdc.model import Draws, IntervalObservations

PROBE_ROW_COUNT = 50
PROBE_PREFIX = "log_density_"
# The maximum over many probes is too noisy to test strictly, and the median ignores half of them.
PROBE_QUANTILE = 0.9
R_HAT_THRESHOLD = 1.05  # for that quantile and for the log-likelihood
MAX_R_HAT = 1.2  # for every monitored trace, including m
CONSTANT_RANGE = 1e-9  # a trace with a smaller range, such as a fixed m, has no R-hat
MIN_ACCEPTANCE_RATE = 0.1  # far below the rate that warm-up adapts to


@dataclass(frozen=True)
class StoppingRule:
    """Monitors m, the occupied count, the log-likelihood, and the log density at probe rows."""

    probes: IntervalObservations

    @classmethod
    def from_observations(cls, rng: Generator, observations: IntervalObservations) -> StoppingRule:
        """Choose probes from distinct rows: the most complete ones, regardless of frequency."""
        is_observed = np.isfinite(observations.lower) | np.isfinite(observations.upper)
        observed_counts = is_observed.sum(axis=1) + (observations.levels >= 0).sum(axis=1)
        order = np.lexsort([rng.random(len(observed_counts)), -observed_counts])[:PROBE_ROW_COUNT]
        return cls(observations.take(order[observed_counts[order] > 0]))

    def compute_probe_traces(self, draws: Draws) -> dict[str, np.ndarray]:
        if not len(self.probes.lower):
            return {}
        log_densities = draws.log_density(self.probes).T.reshape(-1, *draws.shape)
        return {f"{PROBE_PREFIX}{i}": trace for i, trace in enumerate(log_densities)}

    def has_converged(self, traces: Mapping[str, np.ndarray]) -> bool:
        """Return whether the chains that produced `traces` have converged."""
        probe_names = [name for name in traces if name.startswith(PROBE_PREFIX)]
        r_hats = {
            name: _compute_r_hat(traces[name])
            for name in ("m", "occupied", "log_likelihood", *probe_names)
            if traces[name].size == 1 or not np.ptp(traces[name]) < CONSTANT_RANGE
        }
        probe_r_hats = [r_hats[name] for name in probe_names if name in r_hats] or [1.0]
        probe_r_hat = float(np.quantile(probe_r_hats, PROBE_QUANTILE, method="higher"))
        r_hat = max(probe_r_hat, r_hats.get("log_likelihood", 1.0))
        # A chain that rejects every trajectory can also have constant traces.
        is_moving = bool(traces["acceptance_rate"].mean(axis=1).min() > MIN_ACCEPTANCE_RATE)
        is_mixed = r_hat <= R_HAT_THRESHOLD and max(r_hats.values(), default=1.0) <= MAX_R_HAT
        return is_moving and is_mixed


def _compute_r_hat(trace: np.ndarray) -> float:
    """Return the rank-normalized split R-hat of (chains, draws), or infinity if it is undefined."""
    if len(trace) == 1:  # ArviZ needs two chains
        trace = trace[:, trace.size % 2 :].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = float(array_stats.rhat(trace.astype(float))) if trace.shape[1] >= 4 else np.nan
    return np.inf if np.isnan(r_hat) else r_hat
