"""The joint-distribution test of Geweke (2004), for any sampler.

Draw a state from the prior. Then alternate between simulating data given the state and applying
the moves given the data. If the moves leave the posterior invariant, the joint distribution of
state and data never changes, so no function of them drifts from its initial value.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.random import Generator

# A sweep costs far less than simulating data, and each one amplifies the drift from a fault.
SWEEPS_PER_DATASET = 3
MIN_STANDARD_DEVIATION = 1e-9  # a drift that varies less is constant, and has no z-score


class JointModel[State, Data](Protocol):
    """A prior and a likelihood, simulated independently of the sampler's own code."""

    def sample_state(self, rng: Generator) -> State: ...

    def sample_data(self, rng: Generator, state: State) -> Data: ...

    def compute_statistics(self, data: Data, state: State) -> Mapping[str, np.ndarray]:
        """Return light-tailed vectors of fixed length that are invariant to label switching."""
        ...


def simulate_chains[State, Data](
    rng: Generator,
    model: JointModel[State, Data],
    moves: Sequence[Callable[[Generator, Data, State], State]],
    chain_count: int,
    cycle_count: int,
) -> dict[str, np.ndarray]:
    """Return each statistic as (chain_count, 1 + cycle_count, entries), its prior value first.

    A cycle simulates data and sweeps through `moves`. Each chain starts from its own draw from
    the prior, so the chains are independent and need no warm-up.
    """
    records = []
    for _ in range(chain_count):
        state = model.sample_state(rng)
        for cycle in range(cycle_count):
            data = model.sample_data(rng, state)
            if cycle == 0:
                records.append(model.compute_statistics(data, state))
            for move in list(moves) * SWEEPS_PER_DATASET:
                state = move(rng, data, state)
            records.append(model.compute_statistics(data, state))
    shape = chain_count, 1 + cycle_count
    return {
        name: np.array([record[name] for record in records]).reshape(*shape, len(values))
        for name, values in records[0].items()
    }


def compute_z_scores(traces: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Return the mean drift, in standard errors, of each statistic's entries and of their sum.

    A statistic that is ever NaN or infinite scores infinity.
    """
    z_scores = {}
    for name, trace in traces.items():
        drift = trace[:, 1:].mean(axis=1) - trace[:, 0]
        entries = {f"{name} {i}": entry for i, entry in enumerate(drift.T) if len(drift.T) > 1}
        for label, entry in {name: drift.sum(axis=1), **entries}.items():
            if not np.isfinite(entry).all():
                z_scores[label] = np.inf
            elif entry.std() > MIN_STANDARD_DEVIATION:
                z_scores[label] = entry.mean() / entry.std(ddof=1) * np.sqrt(len(entry))
    return z_scores
