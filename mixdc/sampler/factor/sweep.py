"""Every move in turn, as one kernel: a call from Python costs as much as a small table's move.

A move takes the generator, the prior and a `Sweep`. It overwrites the state, and adds to the
statistics. The order matters, because some moves integrate out what a later one draws again.
"""

from typing import NamedTuple

from numpy.random import Generator

from mixdc._numba.jit import jit_entry_point
from mixdc.sampler.factor.blocks import Sweep, group_rows
from mixdc.sampler.factor.factors import update_factors
from mixdc.sampler.factor.hyperparameters import update_hyperparameters, update_weights
from mixdc.sampler.factor.labels import update_labels
from mixdc.sampler.factor.latents import update_intercepts, update_latent_values
from mixdc.sampler.factor.regression import update_coefficients
from mixdc.sampler.factor.state import (
    Adaptation,
    ChainState,
    FactorData,
    FactorPrior,
    TransitionStatistics,
)
from mixdc.sampler.factor.transforms import update_transforms


class Schedule(NamedTuple):
    """The probability that a sweep includes each of the optional moves."""

    intercepts: float
    transforms: float
    coefficients: float
    hyperparameters: float


# The first move costs two passes over the rows, and mixes well enough at half the rate.
ALL_MOVES = Schedule(intercepts=0.5, transforms=1.0, coefficients=1.0, hyperparameters=1.0)
REQUIRED_MOVES = Schedule(intercepts=0.0, transforms=0.0, coefficients=0.0, hyperparameters=0.0)


@jit_entry_point
def run_sweeps(
    rng: Generator,
    prior: FactorPrior,
    data: FactorData,
    state: ChainState,
    adaptation: Adaptation,
    statistics: TransitionStatistics,
    schedule: Schedule,
    sweep_count: int,
) -> None:
    """Overwrite `state`, and `adaptation` if its rate is positive. Add to `statistics`."""
    for _ in range(sweep_count):
        sweep = Sweep(data, state, group_rows(data, state), adaptation, statistics)
        if rng.random() < schedule.intercepts:
            update_intercepts(rng, prior, sweep)
        update_latent_values(rng, prior, sweep)
        if rng.random() < schedule.transforms:
            update_transforms(rng, prior, sweep)
        if rng.random() < schedule.coefficients:
            update_coefficients(rng, prior, sweep)
        if rng.random() < schedule.hyperparameters:
            update_hyperparameters(rng, prior, sweep)
        update_factors(rng, prior, sweep)
        update_weights(rng, prior, sweep)
        update_labels(rng, prior, sweep)
