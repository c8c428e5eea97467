"""`Prior` rejects invalid settings by name, and its draws follow its formulas."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mixdc.exceptions import InputError
from mixdc.prior import Prior

MIN_P_VALUE = 1e-5


def test_of_returns_published_constants():
    shared = dict(a=15, a10=0.5, tau1=0, min_components=1, sigma_shape=2.618, sigma_rate=1.618)
    shared |= dict(mu_precision=1, factors=0, hyperpriors=False, cutpoints=False, warps=False)
    assert asdict(Prior.of("paper")).items() >= (shared | {"shared_scales": True}).items()
    journal = dict(shared_scales=False, nu_shape=2.618, nu_rate=1.618)
    assert asdict(Prior.of("journal")).items() >= (shared | journal).items()


@pytest.mark.parametrize("model", ["paper", "journal", "auto"])
def test_of_applies_only_given_overrides_and_round_trips(model):
    changes = {"a": np.float32(2), "tau1": 0, "min_components": np.int64(3), "warps": np.False_}
    prior = Prior.of(model, Prior(**changes))
    assert asdict(prior) == asdict(Prior.of(model)) | changes
    assert Prior(**json.loads(json.dumps(asdict(prior)))) == prior
    assert eval(repr(prior)) == prior == Prior.of(model, prior)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("a", 0),
        ("a", "15"),
        ("a10", -1),
        ("a10", np.nan),
        ("tau1", -0.5),
        ("sigma_rate", np.inf),
        ("min_components", 0),
        ("fixed_components", 2.5),
        ("fixed_components", True),
        ("factors", 10**6),
        ("shared_scales", 1),
        ("a", True),
        ("warps", "no"),
    ],
)
def test_prior_rejects_invalid_setting_by_name(name, value):
    with pytest.raises(InputError, match=f"^{name} must be .*; got"):
        Prior(**{name: value})


def test_of_rejects_invalid_model_or_overrides():
    with pytest.raises(InputError, match="'paper'.*'Paper'"):
        Prior.of("Paper")
    with pytest.raises(InputError, match="mixdc.Prior"):
        Prior.of("paper", {"a": 1})


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("auto", {"nu_shape": 3}),
        ("auto", {"shared_scales": True}),
        ("paper", {"nu_shape": 3}),
        ("paper", {"nu_rate": 3}),
        ("journal", {"nu_rate": 3, "shared_scales": True}),
        ("journal", {"a10": 0.1, "fixed_components": 2}),
        ("journal", {"min_components": 5, "fixed_components": 2}),
    ],
)
def test_of_rejects_ignored_setting(model, changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        Prior.of(model, Prior(**changes))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(a10=st.floats(0.05, 20), tau1=st.floats(0, 3), minimum=st.integers(1, 30))
def test_pmf_m_matches_equation_4_5(a10, tau1, minimum):
    m = np.arange(1, 3000)
    log_odds = np.where(m >= minimum, -a10 * m * np.log(m) ** tau1, -np.inf)
    expected = np.exp(log_odds - np.logaddexp.reduce(log_odds))
    prior = Prior(a10=a10, tau1=tau1, min_components=minimum)
    np.testing.assert_allclose(prior.pmf_m(m), expected, rtol=1e-9, atol=1e-200)
    assert not prior.pmf_m([0, -1, minimum + 0.5, 10**9]).any()


def test_pmf_m_is_degenerate_for_fixed_components():
    prior = Prior(fixed_components=4)
    assert prior.pmf_m(range(6)).tolist() == [0, 0, 0, 0, 1, 0]
    assert prior.sample(3, seed=1).mu.shape == (4, 3)


@pytest.mark.parametrize("shared", [True, False])
def test_sample_follows_prior_formulas(shared):
    scales = dict(sigma_shape=4, sigma_rate=3, nu_shape=2, nu_rate=5, shared_scales=shared)
    prior = Prior(a=6, a10=0.2, min_components=2, mu_precision=9, **scales)
    rng = np.random.default_rng(1)
    draws = [prior.sample(2, rng) for _ in range(800)]
    m = np.array([draw.m for draw in draws])
    mu, nu = (np.concatenate([getattr(draw, name) for draw in draws]) for name in ("mu", "nu"))

    uniforms = [
        stats.geom.cdf(m - 2, 1 - np.exp(-0.2)) + rng.random(len(m)) * prior.pmf_m(m),
        stats.beta.cdf([draw.alpha[0] for draw in draws], 6 / m, 6 - 6 / m),
        stats.gamma.cdf([3 / draw.sigma for draw in draws], 4),
        stats.norm.cdf(3 * mu * np.sqrt(nu)),
    ]
    if shared:
        assert np.all(nu == 1)
    else:
        uniforms.append(stats.gamma.cdf(5 * nu, 2))
    assert min(stats.kstest(u.ravel(), "uniform").pvalue for u in uniforms) > MIN_P_VALUE
    assert np.allclose([draw.alpha.sum() for draw in draws], 1)


def test_sample_is_determined_by_seed():
    first, repeated, other = (Prior().sample(2, seed).sigma for seed in (1, 1, 2))
    assert np.array_equal(first, repeated) and not np.array_equal(first, other)
