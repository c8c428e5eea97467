"""`paper` reaches equilibrium on many rows within the default warm-up."""

import numpy as np
import pytest

import mixdc
from mixdc.theory.truths import BIN_COUNT, REGIMES


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning", "ignore::mixdc.DataWarning")
def test_fit_merges_surplus_components_during_warmup():
    """Long chains average 11 occupied components here, and warm-up starts from 179."""
    row_count = 32_000
    rows = REGIMES["coarse by continuous"].truth(row_count).sample(row_count, seed=1)
    rows["x"] = (np.floor(rows.x * BIN_COUNT) + 0.5) / BIN_COUNT  # fewer distinct rows
    columns = {"y1": mixdc.Ordinal(range(4)), "x": mixdc.Continuous()}
    fit = mixdc.fit(rows, columns, "paper", warmup=150, draws=50, seed=1)
    assert fit.traces["occupied"].mean() < 20
    assert fit.traces["split_merge_count"].mean() > 1
