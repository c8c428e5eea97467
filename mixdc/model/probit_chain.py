"""A nominal column with L levels as a chain of L - 1 binary probits.

At step t, a latent z > 0 selects level `level_order[level_start[c] + t]` of column c, and leaves
the later steps unobserved. z <= 0 continues, and the last level is z <= 0 at every step. Arrays
over steps hold the steps of all nominal columns, one column after another.
"""

from itertools import pairwise

import numpy as np
from scipy.special import ndtri_exp


def index_steps(level_start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each step's nominal column and its position in that column's chain."""
    step_counts = np.diff(level_start) - 1
    column = np.repeat(np.arange(len(step_counts)), step_counts)
    return column, np.arange(len(column)) - (level_start[column] - column)


def expand_levels(
    levels: np.ndarray, level_start: np.ndarray, level_order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds (n, steps) that level codes (n, c) put on the latent steps.

    An unobserved step, like every step of a missing cell (code -1), is (-inf, inf).
    """
    selected_position = np.empty(levels.shape, np.int32)
    for c, (start, stop) in enumerate(pairwise(level_start)):
        position_of_code = np.append(np.argsort(level_order[start:stop]), -1)
        selected_position[:, c] = position_of_code[levels[:, c]]
    column, position = index_steps(level_start)
    selected = selected_position.take(column, axis=1)
    return np.where(position == selected, 0.0, -np.inf), np.where(position < selected, 0.0, np.inf)


def select_levels(
    latent: np.ndarray, level_start: np.ndarray, level_order: np.ndarray
) -> np.ndarray:
    """Return the level codes (n, c) that latent values (n, steps) select."""
    levels = np.empty((len(latent), len(level_start) - 1), np.int32)
    for c, (start, stop) in enumerate(pairwise(level_start)):
        is_positive = np.ones((len(latent), stop - start), bool)
        is_positive[:, :-1] = latent[:, start - c : stop - c - 1] > 0
        levels[:, c] = level_order[start + is_positive.argmax(axis=1)]
    return levels


def convert_logits(logits: np.ndarray) -> np.ndarray:
    """Return the means (..., L - 1) of unit-variance steps that give softmax(logits (..., L))."""
    log_remaining = np.logaddexp.accumulate(logits[..., ::-1], axis=-1)[..., ::-1]
    log_odds = logits[..., :-1] - log_remaining[..., 1:]
    # Invert the smaller of the two probabilities, whose logarithm has full precision.
    return -np.sign(log_odds) * ndtri_exp(-np.logaddexp(0, np.abs(log_odds)))
