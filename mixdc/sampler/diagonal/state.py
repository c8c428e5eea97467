"""The records that moves exchange. Every move has the signature

    move(rng, target, state, tuning, attempt_count) -> (state, statistics)

and may overwrite the arrays of the state that it receives.
"""

from typing import NamedTuple

import numpy as np


class ChainState(NamedTuple):
    components: np.ndarray  # (m, layout.size); see `layout`
    sigma: np.ndarray  # (d,)
    occupied_count: int  # in the latest partition
    log_likelihood: float  # with unnormalized weights; valid only directly after a trajectory


class Tuning(NamedTuple):
    """The parameters of one sweep that warm-up adapts."""

    step_size: float
    step_count: int  # even
    log_acceptance_offset: float  # added to a trajectory's log acceptance ratio; 0 after warm-up
    stop_flag: np.ndarray  # (1,) another thread sets it to abandon the trajectory


class TransitionStatistics(NamedTuple):
    """The outcome of all attempts of one move. A Gibbs step counts as accepted."""

    accepted_count: int
    energy_error: float  # of the last trajectory, or 0 for the other moves


type Transition = tuple[ChainState, TransitionStatistics]
