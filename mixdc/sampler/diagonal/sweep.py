"""All moves in one compiled function, since a call from Python costs as much as a small move."""

from typing import NamedTuple

from numpy.random import Generator

from mixdc._numba.jit import jit_entry_point
from mixdc.sampler.diagonal.hamiltonian import run_trajectories
from mixdc.sampler.diagonal.scales import rescale_jointly, update_sigma
from mixdc.sampler.diagonal.split_merge import split_or_merge
from mixdc.sampler.diagonal.state import ChainState, TransitionStatistics, Tuning
from mixdc.sampler.diagonal.target import Target
from mixdc.sampler.diagonal.telescoping import update_partition


class Schedule(NamedTuple):
    """The attempt count of each move, in the order in which they run."""

    split_merge: int = 0
    rescaling: int = 0
    telescoping: int = 0
    sigma: int = 0
    hamiltonian: int = 0


class SweepStatistics(NamedTuple):
    split_merge: TransitionStatistics
    rescaling: TransitionStatistics
    telescoping: TransitionStatistics
    sigma: TransitionStatistics
    hamiltonian: TransitionStatistics


@jit_entry_point
def run_sweep(
    rng: Generator, target: Target, state: ChainState, tuning: Tuning, schedule: Schedule
) -> tuple[ChainState, SweepStatistics]:
    """Apply each move in turn. May overwrite the arrays of `state`."""
    state, split_merge = split_or_merge(rng, target, state, tuning, schedule.split_merge)
    state, rescaling = rescale_jointly(rng, target, state, tuning, schedule.rescaling)
    state, telescoping = update_partition(rng, target, state, tuning, schedule.telescoping)
    state, sigma = update_sigma(rng, target, state, tuning, schedule.sigma)
    state, hamiltonian = run_trajectories(rng, target, state, tuning, schedule.hamiltonian)
    return state, SweepStatistics(
        split_merge=split_merge,
        rescaling=rescaling,
        telescoping=telescoping,
        sigma=sigma,
        hamiltonian=hamiltonian,
    )
