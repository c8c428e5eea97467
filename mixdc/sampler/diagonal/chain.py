"""One Markov chain: its state, the schedule of its moves, and their adaptation."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from mixdc._numba.simd import NARROW_WIDTH
from mixdc.sampler.diagonal.state import ChainState, Tuning
from mixdc.sampler.diagonal.sweep import Schedule, SweepStatistics, run_sweep
from mixdc.sampler.diagonal.target import Target

# A trajectory's unit of time is about the posterior standard deviation of the tightest
# parameters, so the integrator becomes unstable at step sizes above 1.
INITIAL_STEP_SIZE, MIN_STEP_SIZE, MAX_STEP_SIZE = 0.3, 1e-4, 1.0
MIN_TRAJECTORY_LENGTH = 4.0
MAX_STEP_COUNT = 32  # bounds the cost of an iteration when the step size is small
TARGET_ACCEPTANCE_RATE = 0.7
# Jitter avoids resonance, and lets some trajectories cross regions of high curvature.
MIN_STEP_JITTER, MAX_STEP_JITTER = 0.7, 1.2

# With few columns, a quarter of all splits and merges are accepted and they dominate the mixing
# of m; with many, almost none are. So their attempts per trajectory step follow the acceptance
# rate, and reach one per step at this rate.
FULL_SPLIT_MERGE_RATE = 0.25
MIN_SPLIT_MERGE_ATTEMPTS = 2

# Rescaling helps most on few rows. Beyond this count its probability falls, down to the minimum.
SMALL_ROW_COUNT, MIN_RESCALING_PROBABILITY = 100, 0.2
RESCALING_ATTEMPTS = 4
SIGMA_ATTEMPTS = 2


@dataclass
class Adaptation:
    """What warm-up learns. It is constant afterwards."""

    step_size: float = INITIAL_STEP_SIZE
    trajectory_length: float = MIN_TRAJECTORY_LENGTH
    split_merge_rate: float = 0.0  # a moving average of the acceptance rate

    @property
    def step_count(self) -> int:
        return min(MAX_STEP_COUNT, 2 * round(self.trajectory_length / self.step_size / 2))

    @property
    def split_merge_attempts(self) -> int:
        attempts_per_step = min(self.split_merge_rate / FULL_SPLIT_MERGE_RATE, 1)
        return max(MIN_SPLIT_MERGE_ATTEMPTS, round(attempts_per_step * self.step_count))


@dataclass
class Chain:
    rng: Generator
    target: Target
    state: ChainState
    adaptation: Adaptation
    stop_flag: np.ndarray

    def iterate(self, log_acceptance_offset: float = 0.0) -> SweepStatistics:
        """Run one sweep. An offset other than 0 breaks detailed balance."""
        probability = max(SMALL_ROW_COUNT / self.target.total_count, MIN_RESCALING_PROBABILITY)
        schedule = Schedule(
            split_merge=self.adaptation.split_merge_attempts,
            rescaling=RESCALING_ATTEMPTS if self.rng.random() < probability else 0,
            telescoping=1,
            sigma=SIGMA_ATTEMPTS,
            hamiltonian=1,
        )
        jitter = MIN_STEP_JITTER + (MAX_STEP_JITTER - MIN_STEP_JITTER) * self.rng.random()
        tuning = Tuning(
            step_size=self.adaptation.step_size * jitter,
            step_count=self.adaptation.step_count,
            log_acceptance_offset=log_acceptance_offset,
            stop_flag=self.stop_flag,
        )
        self.state, statistics = run_sweep(self.rng, self.target, self.state, tuning, schedule)
        layout, (components, sigma, _, _) = self.target.layout, self.state
        if layout.d and len(components) > 2 * NARROW_WIDTH:
            # The moves ignore the order, but sorting lets a row skip vectors of distant components.
            order = components[:, layout.mean + sigma.argmin()].argsort()
            self.state = self.state._replace(components=components[order])
        return statistics

    def adapt(self, learning_rate: float, log_acceptance_offset: float = 0.0) -> None:
        """Run one sweep, and take one Robbins-Monro step in `adaptation`."""
        adaptation, statistics = self.adaptation, self.iterate(log_acceptance_offset)
        log_ratio = log_acceptance_offset - statistics.hamiltonian.energy_error
        excess = math.exp(min(log_ratio, 0)) - TARGET_ACCEPTANCE_RATE
        rate = statistics.split_merge.accepted_count / adaptation.split_merge_attempts
        adaptation.split_merge_rate += learning_rate * (rate - adaptation.split_merge_rate)
        step_size = adaptation.step_size * math.exp(learning_rate * excess)
        adaptation.step_size = min(max(step_size, MIN_STEP_SIZE), MAX_STEP_SIZE)
