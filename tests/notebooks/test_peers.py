"""Each peer's wrapper returns a normalized distribution, and the peer's own estimate."""

from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from peers import boosting, kernels, launch
from peers.table import Table, compute_normal_scores
from statsmodels.nonparametric.kernel_density import KDEMultivariate

import mixdc

ENVIRONMENT_DIRECTORY = Path(__file__).parents[2] / "data" / "peers"
ENVIRONMENT = str(ENVIRONMENT_DIRECTORY) if ENVIRONMENT_DIRECTORY.is_dir() else ""
SETTINGS = {
    "LightGBM": {},
    "scikit-learn": {"seed": 0},
    "pyvinecopulib": {"max_row_count": 200},
    "lace": {"checkpoint_seconds": [0.3], "timed_row_count": 5, "seed": 0},
    "np": {"max_row_count": 60},
    "statsmodels": {"max_row_count": 40},
}
COLUMNS = {"x": mixdc.Continuous(), "y": mixdc.Ordinal(range(22)), "g": mixdc.Nominal(["a", "b"])}


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXDC_GRID_CACHE", str(tmp_path))


def skip_if_missing(peer):
    """Skip only the peers that the test extra cannot install."""
    if peer in ("np", "lace") and not launch.get_version(peer, ENVIRONMENT):
        pytest.skip(f"{peer} is not installed")


def simulate_rows(row_count):
    z = np.random.default_rng(0).multivariate_normal([0, 0, 0], 0.5 + 0.5 * np.eye(3), row_count)
    y = (8 + 5 * z[:, 1]).round().clip(0, 21).astype(int)
    return pd.DataFrame(
        {"x": 40 * np.exp(z[:, 0] / 2), "y": y, "g": np.where(z[:, 2] > 0, "a", "b")}
    )


def build_quadrature_grid():
    """Return every discrete cell on a fine grid of x, and each point's quadrature weight."""
    edges = 20 * np.sinh(np.linspace(-3, 5, 401))
    points = product((edges[1:] + edges[:-1]) / 2, range(22), "ab")
    return pd.DataFrame(points, columns=list(COLUMNS)), np.repeat(np.diff(edges), 44)


def build_job(**settings):
    table, _ = launch.encode_table(simulate_rows(20), simulate_rows(5), COLUMNS)
    return {"table": table, **settings}


@pytest.mark.parametrize("peer", SETTINGS)
def test_run_peer_returns_a_normalized_density_with_dependence(peer):
    skip_if_missing(peer)
    grid, weights = build_quadrature_grid()
    train = simulate_rows(200 if peer in ("pyvinecopulib", "LightGBM") else 60)
    table, log_jacobian = launch.encode_table(train, grid, COLUMNS)
    for trial in launch.run_peer(peer, {"table": table, **SETTINGS[peer]}, ENVIRONMENT):
        mass = np.exp(trial["log_density"] + log_jacobian) * weights
        # The grid is coarser than a flexible margin's bins, and some integrals are simulated.
        assert mass.sum() == pytest.approx(1, abs=0.03), trial["configuration"]
        mean_a, mean_b = (np.average(grid.y, weights=mass * (grid.g == g)) for g in "ab")
        assert mean_a > mean_b + 1, trial["configuration"]


@pytest.mark.parametrize("row_count", [300, boosting.MAX_CROSS_VALIDATION_ROW_COUNT + 1])
def test_fit_chain_sums_to_one_with_binned_unobserved_and_constant_levels(row_count):
    level_counts = np.array([90, 80, 3, 2])
    z = np.random.default_rng(0).multivariate_normal([0, 0, 0], 0.9 + 0.1 * np.eye(3), row_count)
    train = np.c_[(45 + 10 * z[:, :2]).clip(0, 79).astype(int), z[:, 2] > 0, np.zeros(row_count)]
    grid = np.array(list(product(*map(range, level_counts))))
    (trial,) = boosting.fit_chain(Table(train, grid, "oouu", level_counts))
    mass = np.exp(trial["log_density"])
    assert mass.sum() == pytest.approx(1, abs=1e-9)
    covariance = np.cov(grid[:, :2].T, aweights=mass)
    assert covariance[0, 1] / np.sqrt(covariance.diagonal().prod()) > 0.7  # The truth is 0.9.


def compute_statsmodels_density(data, bandwidths):
    return KDEMultivariate(data[:20], "cou", bandwidths, rng=0).pdf(data[20:])


def compute_np_density(data, bandwidths):
    script = f"""
        d <- matrix(c({", ".join(map(str, data.T.ravel()))}), ncol = 3)
        d <- data.frame(d[, 1], ordered(d[, 2], levels = 0:199), factor(d[, 3]))
        h <- np::npudensbw(dat = d[1:20, ], bws = c{tuple(bandwidths)}, bandwidth.compute = FALSE)
        cat(np::npudens(bws = h, tdat = d[1:20, ], edat = d[-(1:20), ])$dens)
    """
    return np.array(launch.run_command(["Rscript", "-e", script], ENVIRONMENT, 120).split(), float)


@pytest.mark.parametrize(
    ("peer", "compute_density", "neighbor_factor"),
    [
        ("statsmodels", compute_statsmodels_density, kernels.WANG_VAN_RYZIN_FACTOR),
        ("np", compute_np_density, kernels.LI_RACINE_FACTOR),
    ],
)
def test_compute_log_kernels_matches_the_peer_on_interior_levels(
    peer, compute_density, neighbor_factor
):
    skip_if_missing(peer)
    rng = np.random.default_rng(0)
    data = np.c_[rng.normal(size=30), rng.integers(98, 103, 30), np.arange(30) % 3]
    table, bandwidths = Table(data[:20], data[20:], "cou", np.array([0, 200, 3])), [0.5, 0.6, 0.2]
    log_kernels = kernels.compute_log_kernels(table, bandwidths, neighbor_factor, table.test)
    actual = np.exp(log_kernels).mean(axis=1)
    assert actual == pytest.approx(compute_density(data, bandwidths), rel=1e-5)


@pytest.mark.statistical
def test_sample_nuts_matches_the_journal_posterior():
    columns, options = {"y": COLUMNS["y"]}, {"chains": 2, "warmup": 200, "draws": 1000, "seed": 0}
    train, probes = simulate_rows(30)[["y"]], pd.DataFrame({"y": [0, 5, 10, 21]})
    prior = mixdc.Prior.of("journal", mixdc.Prior(fixed_components=2))
    expected = mixdc.fit(train, columns, "journal", prior, **options).logpdf(probes, per_draw=True)
    table, _ = launch.encode_table(train, probes, columns)
    job = {"table": table, "prior": asdict(prior), **options}
    actual = np.array(launch.run_peer("NumPyro", job)["traces"])
    errors = [array_stats.mcse(np.moveaxis(x, -1, 0), method="mean") for x in (actual, expected)]
    assert (np.abs((actual - expected).mean(axis=(0, 1))) < 4 * np.hypot(*errors)).all()


@pytest.mark.parametrize("is_flexible", [True, False])
def test_dequantize_stays_within_the_intervals(is_flexible):
    table = Table.from_json(build_job()["table"])
    scores, _ = compute_normal_scores(table, is_flexible)
    actual = scores.dequantize(np.random.default_rng(0).random(table.train.shape))
    assert np.isfinite(actual).all()
    assert ((scores.lower <= actual) & (actual <= scores.upper)).all()


def test_run_peer_caches_a_result_until_the_job_changes():
    # A second run would measure another CPU time, so equal trials come from the cache.
    first, repeated, changed = (
        launch.run_peer("pyvinecopulib", build_job(max_row_count=n)) for n in (20, 20, 10)
    )
    assert repeated == first != changed


def test_run_peer_caches_a_timeout_until_it_is_raised():
    job = build_job(max_row_count=10)
    for timeout in (0.002, 0.001):
        with pytest.raises(launch.PeerError, match="timed out after 0.002 s"):
            launch.run_peer("pyvinecopulib", job, timeout=timeout)
    assert launch.run_peer("pyvinecopulib", job, timeout=120)


def test_run_peer_reports_a_failure_without_a_path(tmp_path):
    with pytest.raises(launch.PeerError) as failure:
        launch.run_peer("pyvinecopulib", build_job())
    assert str(failure.value) == "failed (TypeError)"
    with pytest.raises(launch.PeerError, match="not installed"):
        launch.run_peer("lace", build_job(), environment=str(tmp_path))


def test_run_command_overrides_the_notebook_plotting_backend(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    assert launch.run_command(["printenv", "MPLBACKEND"], "", 120).strip() == "agg"
