"""pyvinecopulib's vine copulas, on smoothed discrete and continuous margins."""

from time import process_time

import numpy as np
import pyvinecopulib as pv
from pyvinecopulib.families import bb1, bb8, clayton, frank, gaussian, gumbel, indep, joe, tll
from scipy.special import ndtr

from peers.table import NormalScores, Table, Trial, compute_normal_scores

# Of the two-parameter families only bb1 and bb8 are used: all are slow on discrete margins.
FAMILY_SETS = {
    "local likelihood": [indep, tll],
    "eight families": [indep, tll, gaussian, clayton, gumbel, frank, joe, bb1, bb8],
}


def fit_vines(table: Table, max_row_count: int) -> list[Trial]:
    """Fit the margins to all rows, and the copula to the first `max_row_count`."""
    start = process_time()
    train, test = compute_normal_scores(table)
    margin_seconds = process_time() - start
    var_types = ["d" if is_discrete else "c" for is_discrete in table.is_discrete]
    log_margins = test.compute_log_margins().sum(axis=1) + test.log_jacobian
    trials = []
    for name, families in FAMILY_SETS.items():
        start = process_time()
        controls = pv.FitControlsVinecop(family_set=families)
        uniforms = _convert_to_uniforms(train)[:max_row_count]
        vine = pv.Vinecop.from_data(uniforms, controls, var_types=var_types)
        cpu_seconds = margin_seconds + process_time() - start
        log_density = np.log(vine.pdf(_convert_to_uniforms(test))) + log_margins
        trials.append(Trial(configuration=name, cpu_seconds=cpu_seconds, log_density=log_density))
    return trials


def _convert_to_uniforms(rows: NormalScores) -> np.ndarray:
    return ndtr(np.hstack([rows.upper, rows.lower]))
