"""lace's CrossCat. It has no ordinal kind, so columns of many levels are dequantized."""

from time import process_time

import lace
import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import norm

from peers.table import (
    MARGIN_OPTIONS,
    MAX_CATEGORY_COUNT,
    NormalScores,
    Table,
    Trial,
    compute_normal_scores,
)

IMPORTANCE_SAMPLE_SIZE = 8
MAX_ITERATION_COUNT = 500


def fit_crosscat(
    table: Table, checkpoint_seconds: list[float], timed_row_count: int, seed: int
) -> list[Trial]:
    """Score a run at each checkpoint of CPU time, and time `logp` of `timed_row_count` rows."""
    return [
        trial
        for margins in MARGIN_OPTIONS
        for trial in _run_engine(table, margins, checkpoint_seconds, timed_row_count, seed)
    ]


def _run_engine(
    table: Table, margins: str, checkpoint_seconds: list[float], timed_row_count: int, seed: int
) -> list[Trial]:
    start, rng = process_time(), np.random.default_rng(seed)
    train, test = compute_normal_scores(table, MARGIN_OPTIONS[margins])
    names = [f"x{j}" for j in range(len(table.kinds))]
    is_categorical = table.is_discrete & (
        (table.level_counts <= MAX_CATEGORY_COUNT) | (np.array(list(table.kinds)) == "u")
    )

    def build_frame(codes: np.ndarray, scores: NormalScores, uniforms: np.ndarray) -> pd.DataFrame:
        values = np.where(is_categorical, codes, scores.dequantize(uniforms))
        frame = pd.DataFrame(values, columns=names)
        return frame.astype(dict.fromkeys(frame.columns[is_categorical], np.uint32))

    rows = build_frame(table.train, train, rng.random(table.train.shape))
    codebook = lace.Codebook.from_df("table", rows.rename_axis("ID"))
    for j in np.flatnonzero(is_categorical):
        metadata = lace.ColumnMetadata.categorical(names[j], int(table.level_counts[j]))
        codebook.column_metadata[names[j]] = metadata
    state_count = 16 if len(rows) < 5000 else 8  # Fewer states leave time for more iterations.
    engine = lace.Engine.from_df(rows, codebook, state_count, rng_seed=seed, flat_columns=True)
    cpu_seconds, iteration_count = process_time() - start, 0

    # Stratified importance sampling within each interval estimates its probability.
    size = IMPORTANCE_SAMPLE_SIZE
    strata = np.broadcast_to(np.arange(size)[:, None, None], (size, *table.test.shape))
    uniforms = (rng.permuted(strata, axis=0) + rng.random(strata.shape)) / size
    queries = pd.concat([build_frame(table.test, test, u) for u in uniforms], ignore_index=True)
    log_ratio = test.compute_log_margins() - norm.logpdf([test.dequantize(u) for u in uniforms])
    log_weight = log_ratio[..., ~is_categorical].sum(axis=-1) + test.log_jacobian
    timed_rows = queries.iloc[np.arange(timed_row_count) % len(table.test)].reset_index(drop=True)

    trials = []
    for checkpoint in checkpoint_seconds:
        while cpu_seconds < checkpoint:
            start, batch_size = process_time(), 1 + iteration_count // 10
            engine.update(batch_size, transitions="sams", quiet=True)
            cpu_seconds += process_time() - start
            iteration_count += batch_size
        terms = engine.logp(queries).to_numpy().reshape(size, -1) + log_weight
        start = process_time()
        engine.logp(timed_rows)
        trials.append(
            Trial(
                configuration=f"{state_count} states, {iteration_count:,} iterations, {margins}",
                cpu_seconds=cpu_seconds,
                logpdf_seconds=process_time() - start,
                log_density=logsumexp(terms, axis=0, b=1 / size),
            )
        )
        if iteration_count >= MAX_ITERATION_COUNT:
            break
    return trials
