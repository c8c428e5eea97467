"""Observations in the form that the likelihood reads.

Nominal levels and intervals repeat, so each distinct one gets a code and is evaluated once for
each component. So does each pair of codes that many rows share. A row is then a few codes to
look up and a list of points to evaluate.

Order of codes: nominal levels | intervals | a point in each column | weight | missing | pairs.
"""

import heapq
from typing import NamedTuple

import numpy as np

from mixdc.model.encoding import IntervalObservations, find_unique_intervals

# A pair costs about as much as it saves in this many rows.
MIN_ROWS_PER_PAIR = 4
MAX_PAIR_COUNT = 400  # more would overflow the level-1 cache


class CodeOffsets(NamedTuple):
    """The first code of each kind. Nominal levels start at 0."""

    interval: int
    point: int
    weight: int
    missing: int
    pair: int


class EncodedData(NamedTuple):
    offsets: CodeOffsets
    counts: np.ndarray  # (n,) the frequency of each row
    codes: np.ndarray  # (n, codes per row) together cover the row's columns and the weight
    pairs: np.ndarray  # (pairs, 2) the two earlier codes that each pair joins
    level_start: np.ndarray  # (nominal columns + 1,) the code of each column's first level
    interval_column: np.ndarray  # (intervals,)
    interval_ends: np.ndarray  # (intervals, 2), with ±INFINITY_SENTINEL for open ends
    point_start: np.ndarray  # (n + 1,) the index of each row's first point
    point_column: np.ndarray  # (points,)
    point_value: np.ndarray  # (points,); its dtype sets the precision of the likelihood


def encode_observations(
    observations: IntervalObservations, counts: np.ndarray, level_start: np.ndarray, dtype: type
) -> EncodedData:
    lower, upper, levels = observations
    (n, d), is_point = lower.shape, lower == upper
    is_interval = ~is_point & (np.isfinite(lower) | np.isfinite(upper))
    codes = np.full((n, d + levels.shape[1]), -1, np.int32, order="F")
    codes[:, d:] = np.where(levels < 0, -1, levels + level_start[:-1])
    interval_column: list[int] = []
    interval_ends = [np.empty((0, 2))]
    for j, mask in enumerate(is_interval.T):
        ends, inverse_indices = find_unique_intervals(lower[mask, j], upper[mask, j])
        codes[mask, j] = level_start[-1] + len(interval_column) + inverse_indices
        interval_column += [j] * len(ends)
        interval_ends.append(ends)

    point = int(level_start[-1]) + len(interval_column)
    offsets = CodeOffsets(
        interval=int(level_start[-1]),
        point=point,
        weight=point + d,
        missing=point + d + 1,
        pair=point + d + 2,
    )
    np.copyto(codes[:, :d], point + np.arange(d, dtype=np.int32), where=is_point)
    codes[codes < 0] = offsets.missing
    row_codes, pairs = _merge_code_columns([np.full(n, offsets.weight), *codes.T], offsets.pair)
    return EncodedData(
        offsets=offsets,
        counts=np.array(counts, np.float64),
        codes=row_codes,
        pairs=pairs,
        level_start=level_start,
        interval_column=np.array(interval_column, np.uint32),
        interval_ends=np.concatenate(interval_ends),
        point_start=np.concatenate([[0], np.cumsum(is_point.sum(axis=1))]).astype(np.uint32),
        point_column=np.broadcast_to(np.arange(d, dtype=np.uint32), (n, d))[is_point],
        point_value=lower[is_point].astype(dtype),
    )


def _merge_code_columns(
    columns: list[np.ndarray], first_code: int
) -> tuple[np.ndarray, np.ndarray]:
    """Repeatedly join the two columns of fewest codes. Return the remaining columns and pairs."""
    heap = [(len(np.bincount(column).nonzero()[0]), j, column) for j, column in enumerate(columns)]
    heapq.heapify(heap)
    pairs = np.empty((0, 2), np.int64)
    while len(heap) > 1:
        (_, j, first), (_, _, second) = heapq.nsmallest(2, heap)
        code_count = first_code + len(pairs)
        keys = first.astype(np.int64) * code_count + second
        unique_keys, inverse_indices = np.unique(keys, return_inverse=True)
        if len(unique_keys) > min(len(keys) / MIN_ROWS_PER_PAIR, MAX_PAIR_COUNT - len(pairs)):
            break
        heapq.heappop(heap)
        heapq.heapreplace(heap, (len(unique_keys), j, code_count + inverse_indices))
        pairs = np.concatenate([pairs, np.column_stack(np.divmod(unique_keys, code_count))])
    codes = np.column_stack([column.astype(np.uint32) for *_, column in heap])
    return codes, pairs.astype(np.uint32)
