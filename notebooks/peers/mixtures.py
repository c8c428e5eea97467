"""scikit-learn's full-covariance normal mixtures, on dequantized normal scores."""

from time import process_time

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri
from scipy.stats import qmc
from sklearn.mixture import GaussianMixture

from peers.table import MARGIN_OPTIONS, NormalScores, Table, Trial, compute_normal_scores

COMPONENT_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
RIDGES = (0.001, 0.03)
ENSEMBLE_SIZE = 5
GHK_PATH_COUNT = 16


def fit_mixtures(table: Table, seed: int) -> list[Trial]:
    """Try both kinds of margin, unless the table is binary and they coincide."""
    options = list(MARGIN_OPTIONS)[: 1 if (table.level_counts == 2).all() else None]
    return [trial for margins in options for trial in _fit_ensembles(table, margins, seed)]


def _fit_ensembles(table: Table, margins: str, seed: int) -> list[Trial]:
    """Tune on a fifth of the rows, then average fits with different starts and dequantization."""
    start, rng = process_time(), np.random.default_rng(seed)
    train, test = compute_normal_scores(table, MARGIN_OPTIONS[margins])

    def draw_rows() -> np.ndarray:
        return train.dequantize(rng.random(train.lower.shape))

    def fit_mixture(rows: np.ndarray, m: int, ridge: float) -> GaussianMixture:
        return GaussianMixture(m, reg_covar=ridge, random_state=rng.integers(2**31)).fit(rows)

    validation_rows, tuning_rows = np.split(draw_rows(), [len(table.train) // 5])
    scores: dict[tuple[int, float], float] = {}
    for index, m in enumerate(COMPONENT_COUNTS):
        for ridge in RIDGES:
            scores[m, ridge] = fit_mixture(tuning_rows, m, ridge).score(validation_rows)
        best_m, best_ridge = max(scores, key=scores.__getitem__)
        if index >= COMPONENT_COUNTS.index(best_m) + 2:
            break
    tuning_seconds, trials = process_time() - start, []
    # An ensemble overfits less than the single fits that were tuned, so also try twice the size.
    for m in (best_m, 2 * best_m):
        start = process_time()
        ensemble = [fit_mixture(draw_rows(), m, best_ridge) for _ in range(ENSEMBLE_SIZE)]
        cpu_seconds = tuning_seconds + process_time() - start
        terms = [compute_log_density(mixture, test, table.is_discrete, rng) for mixture in ensemble]
        trials.append(
            Trial(
                configuration=f"{ENSEMBLE_SIZE} fits of {m} components, {margins}",
                cpu_seconds=cpu_seconds,
                log_density=logsumexp(terms, axis=0, b=1 / ENSEMBLE_SIZE) + test.log_jacobian,
            )
        )
    return trials


def compute_log_density(
    mixture: GaussianMixture, rows: NormalScores, is_discrete: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Integrate over each row's intervals by the Geweke-Hajivassiliou-Keane (GHK) simulator."""
    order = np.argsort(is_discrete, kind="stable")
    log_density = np.full(len(rows.lower), -np.inf)
    components = zip(mixture.weights_, mixture.means_, mixture.covariances_, strict=True)
    for weight, mean, covariance in components:
        cholesky = np.linalg.cholesky(covariance[np.ix_(order, order)])
        uniforms = qmc.Sobol(len(order), seed=rng).random(GHK_PATH_COUNT).T[:, :, None]
        innovations = np.zeros((len(order), GHK_PATH_COUNT, len(log_density)))
        log_path_weight = np.full(innovations.shape[1:], np.log(weight / GHK_PATH_COUNT))
        for i, j in enumerate(order):
            conditional_mean = mean[j] + np.tensordot(cholesky[i, :i], innovations[:i], 1)
            lower = (rows.lower[:, j] - conditional_mean) / cholesky[i, i]
            if is_discrete[j]:
                mass_below = ndtr(lower)
                mass = ndtr((rows.upper[:, j] - conditional_mean) / cholesky[i, i]) - mass_below
                innovations[i] = ndtri(mass_below + uniforms[i] * mass).clip(-8, 8)
                log_path_weight += np.log(mass + 1e-300)
            else:
                innovations[i] = lower
                log_path_weight -= 0.5 * lower**2 + np.log(cholesky[i, i] * np.sqrt(2 * np.pi))
        log_density = np.logaddexp(log_density, logsumexp(log_path_weight, axis=0))
    return log_density
