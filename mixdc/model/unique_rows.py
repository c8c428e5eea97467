"""Deduplication of rows, so that the sampler and the queries evaluate each only once."""

import numpy as np


def find_unique_rows(*matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Deduplicate the rows of the horizontally stacked `matrices`, as `np.unique` would.

    Returns the index of one occurrence of each distinct row, in lexicographic order, and for
    each row its index among the distinct rows.
    """
    row_count = len(matrices[0])
    inverse_indices, unique_count = np.zeros(row_count, np.int64), min(row_count, 1)
    for column in (column for matrix in matrices for column in matrix.T):
        if unique_count == row_count:
            break
        values, codes = np.unique(column, return_inverse=True)
        keys = inverse_indices * len(values) + codes
        unique_keys, inverse_indices = np.unique(keys, return_inverse=True)
        unique_count = len(unique_keys)
    unique_indices = np.zeros(unique_count, np.int64)
    unique_indices[inverse_indices] = np.arange(row_count)
    return unique_indices, inverse_indices
