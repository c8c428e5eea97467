"""The record that every sampler returns."""

from typing import NamedTuple

import numpy as np

from mixdc.model import Draws
from mixdc.prior import Prior


class SamplerResult(NamedTuple):
    prior: Prior  # includes the settings that were chosen from the data
    draws: Draws
    # Each is (chains, draws): functions of a draw that are invariant to label switching, and
    # transition statistics such as `acceptance_rate` and `diverging`.
    traces: dict[str, np.ndarray]
    converged: bool
