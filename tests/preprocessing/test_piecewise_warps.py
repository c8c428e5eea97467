"""Clusters separated by wide gaps keep their resolution, and gaps do not inflate means."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixdc
from mixdc.inference import infer_kind
from mixdc.preprocessing.encoders import OrderedColumn

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NORMAL = stats.norm.ppf(np.linspace(0.002, 0.998, 200))
SHORT_RUN = dict(chains=2, warmup=150, draws=100, seed=0, progress=False)


def fit_warp(values):
    series = pd.Series(values)
    return OrderedColumn.fit(series, infer_kind(series), np.ones(len(series)), warps=True).warp


@pytest.mark.parametrize(
    "clusters",
    [
        [NORMAL, 1e4 + NORMAL],
        [NORMAL, 1e4 + 100 * NORMAL],
        [NORMAL[::10], 1e3 + NORMAL],
        [-1e6 + NORMAL, NORMAL, 500 + NORMAL],
        [50 + NORMAL.round(1), 1e4 + NORMAL.round(1)],
    ],
)
def test_piecewise_warp_resolves_each_cluster_and_keeps_its_tails_local(clusters):
    warp = fit_warp(np.concatenate(clusters))
    for cluster in clusters:
        z = warp.forward(cluster)
        assert z.std() > 0.08
        neighborhood = warp.inverse(z.mean() + z.std() * np.array([-4, 4]))
        assert np.abs(neighborhood - cluster.mean()).max() < 6 * cluster.std()


def test_piecewise_warp_grows_slowly_beyond_an_outlier():
    warp = fit_warp(np.append(NORMAL, 9999))
    assert warp.inverse(warp.forward(np.array([9999.0])) + 3) < 1.25 * 9999


@pytest.mark.parametrize("values", [NORMAL, np.exp(2 * NORMAL), np.r_[NORMAL, NORMAL + 10]])
def test_piecewise_warp_does_not_split_an_ordinary_column(values):
    assert fit_warp(values).breakpoints == ()


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning")
def test_fit_recovers_separated_groups_after_save_and_load(tmp_path):
    noise = np.random.default_rng(0).normal(size=400)
    data = pd.DataFrame({"group": ["a", "b"] * 200, "y": noise + [0, 1e4] * 200})
    mixdc.fit(data, **SHORT_RUN).save(tmp_path / "fit.mixdc")
    fit = mixdc.load(tmp_path / "fit.mixdc")
    samples = fit.sample(4000, {"group": "a"}, seed=0).y
    assert samples.quantile(0.95) - samples.quantile(0.05) == pytest.approx(3.29, abs=0.5)
    # 200 rows cannot exclude a probability of about 1/200 of the other group, which adds 50.
    assert abs(fit.predict("y", {"group": "a"}).estimate[0]) < 50
