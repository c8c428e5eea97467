"""A conditional kernel estimator of a count's distribution, with cross-validated bandwidths.

Training row i has the weight exp(-Σ_j θ_j D_j), where D_j is the squared difference in a numeric
covariate, or 1 if two labels differ. Its count is smoothed on a log scale, with one more θ.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

_LOG_PRECISION_BOUNDS = (-9, 4)
_MAX_LOG_WEIGHT_RATIO = 60  # Smaller float32 weights would be subnormal, which is slow.


def compute_distances(rows: pd.DataFrame, training_rows: pd.DataFrame) -> np.ndarray:
    """Return D_j as (covariates, rows, training rows)."""
    distances = np.empty((rows.shape[1], len(rows), len(training_rows)), np.float32)
    for j, name in enumerate(rows):
        x, training_x = rows[name].to_numpy()[:, None], training_rows[name].to_numpy()
        distances[j] = (x - training_x) ** 2 if x.dtype.kind == "f" else x != training_x
    return distances


def compute_count_distances(counts: np.ndarray, support: np.ndarray) -> np.ndarray:
    return np.abs(np.log1p(np.arange(counts.max() + 1))[:, None] - np.log1p(support))


def compute_loss_and_gradient(
    log_theta: np.ndarray, distances: np.ndarray, count_distances: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return minus the mean leave-one-out log likelihood. The last θ is the count's."""
    theta = np.exp(log_theta)
    log_weights = np.tensordot(-theta[:-1].astype(np.float32), distances, 1)
    np.fill_diagonal(log_weights, -np.inf)
    floor = log_weights.max(axis=1, keepdims=True) - _MAX_LOG_WEIGHT_RATIO
    weights = softmax(log_weights.clip(min=floor), axis=1)
    count_kernel = softmax(-theta[-1] * count_distances, axis=1)
    responsibility = weights * count_kernel.T[counts][:, counts]
    likelihood = responsibility.sum(axis=1)
    responsibility /= likelihood[:, None]
    centered = count_distances - np.sum(count_kernel * count_distances, axis=1, keepdims=True)
    gradient = np.append(
        np.tensordot(distances, (responsibility - weights).astype(np.float32), 2),
        np.sum(responsibility * centered.T[counts][:, counts]),
    )
    return -np.log(likelihood).mean(), theta * gradient / len(counts)


def predict_count_probabilities(
    training_rows: pd.DataFrame, counts: np.ndarray, rows: pd.DataFrame, support: np.ndarray
) -> np.ndarray:
    """Return probabilities (rows, support). Float columns are standardized; others are labels."""
    count_distances = compute_count_distances(counts, support)
    initial = np.append(np.full(rows.shape[1], -1.0), 1.5)
    result = minimize(
        compute_loss_and_gradient,
        initial,
        args=(compute_distances(training_rows, training_rows), count_distances, counts),
        jac=True,
        bounds=[_LOG_PRECISION_BOUNDS] * len(initial),
        options={"ftol": 1e-6},
    )
    theta = np.exp(result.x)
    log_weights = np.tensordot(-theta[:-1], compute_distances(rows, training_rows), 1)
    return softmax(log_weights, axis=1) @ softmax(-theta[-1] * count_distances, axis=1)[counts]
