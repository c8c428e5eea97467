"""Convert the diagonal sampler's arrays, which are also saved format version 1, to `Draws`.

`components` has a row for each component of each draw:

    log weight | log precision of each ordered column | coefficients, term by term

A component is G diagonal normals of equal weight and scales. A term has one coefficient for each
of the d latent means and each nominal level's logit, and normal g combines the terms by column g
of `basis` (terms, G). Each normal becomes a component with no loadings, and its categorical
factors become probit chains with the same probabilities.
"""

from itertools import pairwise

import numpy as np

from mixdc.model.draws import MAX_BLOCK_SIZE, Draws, check_offsets, check_shape
from mixdc.model.probit_chain import convert_logits

_MIN_SD = 1e-4  # Part of format version 1: a larger log precision gives this standard deviation.


def convert_diagonal_draws(
    m: np.ndarray,
    sigma: np.ndarray,
    log_slope: np.ndarray,
    components: np.ndarray,
    basis: np.ndarray,
    level_start: np.ndarray,
    segment_origin: np.ndarray,
    segment_start: np.ndarray,
) -> Draws:
    """Return the same distributions as `Draws`. Raise ValueError if the shapes are inconsistent."""
    check_shape("basis", basis, (None, None))
    check_offsets("level_start", level_start, 1)
    d, c, level_count = len(segment_start) - 1, len(level_start) - 1, int(level_start[-1])
    (term_count, normal_count), channel_count = basis.shape, d + level_count
    check_shape("components", components, (int(m.sum()), 1 + d + term_count * channel_count))

    mean = np.empty((len(components), normal_count, channel_count - c))
    block_size = max(MAX_BLOCK_SIZE // (8 * max(normal_count * channel_count, 1)), 1)
    for start in range(0, len(components), block_size):
        block = slice(start, start + block_size)
        channels = basis.T @ components[block, 1 + d :].reshape(-1, term_count, channel_count)
        mean[block, :, :d] = channels[..., :d]
        for column, (first, last) in enumerate(pairwise(d + level_start)):
            steps = convert_logits(channels[..., first:last])
            mean[block, :, first - column : last - column - 1] = steps
    sd = np.ones_like(mean)
    sd[..., :d] = np.exp(-0.5 * components[:, None, 1 : 1 + d]).clip(min=_MIN_SD)

    shape = (len(components) * normal_count, channel_count - c)
    arrays = {
        "m": m,
        "sigma": sigma,
        "log_slope": log_slope,
        "segment_origin": segment_origin,
        "segment_start": segment_start,
        "component_start": np.concatenate([[0], np.cumsum(m) * normal_count]),
        "log_weight": np.repeat(components[:, 0], normal_count),
        "mean": mean.reshape(shape),
        "sd": sd.reshape(shape),
        "loadings": np.empty((*shape, 0)),
        "level_start": level_start,
        "level_order": np.arange(level_count) - np.repeat(level_start[:-1], np.diff(level_start)),
    }
    return Draws.from_arrays(arrays)
