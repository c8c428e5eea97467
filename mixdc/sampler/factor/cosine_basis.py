"""The basis in which the log slopes of the learned transforms have an independent normal prior.

A column's log slopes are a cosine series. Its terms are grouped into frequency bands, and each
band has a learned coefficient scale. So skewness (low frequencies) and heaping (high frequencies)
are learned separately, and a column with neither shrinks to the identity transform.
"""

from typing import NamedTuple

import numpy as np

from mixdc.model.transforms import PiecewiseLinearTransform

BAND_FREQUENCY_RATIO = 3  # of a band's highest frequency to its lowest


class CosineBasis(NamedTuple):
    """The basis functions of all columns. Each field has one entry for each function."""

    values: np.ndarray  # (functions, max segment count) log slope per unit coefficient
    first_segment: np.ndarray
    segment_count: np.ndarray
    band: np.ndarray  # the index of its frequency band, unique across columns
    information: np.ndarray  # an approximate lower bound on the coefficient's Fisher information


def build_cosine_basis(
    transform: PiecewiseLinearTransform, segment_row_counts: np.ndarray
) -> CosineBasis:
    """Build the basis over each column's inner segments. The outer two keep slope 1."""
    max_size = int(np.diff(transform.start).max(initial=2)) - 2
    values, locations = [np.empty((0, max_size))], []
    information = [np.empty(0)]
    for start, stop in zip(transform.start[:-1] + 1, transform.start[1:] - 1, strict=True):
        size, min_frequency, observed = stop - start, 1, segment_row_counts[start:stop]
        while min_frequency < size:
            frequencies = np.arange(min_frequency, min(BAND_FREQUENCY_RATIO * min_frequency, size))
            band = np.cos(np.pi * np.outer(frequencies, np.arange(size) + 0.5) / size)
            band *= np.sqrt(2 / len(band))
            # The band's prior is invariant to rotation, and this rotation makes the coefficients
            # nearly independent in the posterior too.
            eigenvalues, rotation = np.linalg.eigh(band * observed @ band.T)
            band = rotation.T @ band
            values.append(np.pad(band, [(0, 0), (0, max_size - size)]))
            information.append(np.maximum(eigenvalues, 0))
            locations += [(start, size, len(information) - 2)] * len(band)
            min_frequency *= BAND_FREQUENCY_RATIO
    first_segments, segment_counts, bands = np.array(locations, np.uint32).reshape(-1, 3).T.copy()
    return CosineBasis(
        values=np.concatenate(values),
        first_segment=first_segments,
        segment_count=segment_counts,
        band=bands,
        information=np.concatenate(information),
    )
