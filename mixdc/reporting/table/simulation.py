"""Tables simulated from the posterior, as arrays of codes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from mixdc.reporting.table.columns import ReportColumn
from mixdc.results import Fit

BAND_LEVEL = 0.9
DRAW_COUNT = 30

# Simulation error widens a band by the factor sqrt(1 + observed rows / simulated rows).
_ROW_COUNT_RATIO = 10
_MAX_CELL_COUNT = 4_500_000
_MIN_ROW_COUNT = 2000
_MIN_ROWS_PER_COLUMN = 30  # A column contributes up to 11 regressors.


def simulate_codes(fit: Fit, columns: Sequence[ReportColumn], seed: int) -> np.ndarray:
    """Return one complete table per posterior draw, with shape (draws, rows, columns)."""
    row_count = max(
        min(
            _ROW_COUNT_RATIO * len(columns[0].values),
            _MAX_CELL_COUNT // (DRAW_COUNT * len(columns)),
        ),
        _MIN_ROW_COUNT,
        _MIN_ROWS_PER_COLUMN * len(columns),
    )
    all_missing = pd.DataFrame({column.name: column.values.iloc[:0] for column in columns})
    tables = fit.impute(all_missing.reindex(range(row_count)), n=DRAW_COUNT, seed=seed)
    codes = [[column.encode_values(table[column.name]) for column in columns] for table in tables]
    return np.array(codes).swapaxes(1, 2)


def summarize_draws(draws: np.ndarray) -> pd.DataFrame:
    """Return the estimate, lower and upper of each column of `draws`, of shape (draws, n).

    The band is a normal approximation, since the tail quantiles of so few draws are noisy.
    """
    frame = pd.DataFrame(draws)
    estimate = frame.mean()
    half_width = frame.std() * stats.t.ppf((1 + BAND_LEVEL) / 2, len(draws) - 1)
    return pd.DataFrame(
        {"estimate": estimate, "lower": estimate - half_width, "upper": estimate + half_width}
    )
