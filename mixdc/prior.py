"""The three models, as presets of one prior. docs/models.md gives the formulas."""

import math
from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import digamma, polygamma

from mixdc.exceptions import InputError

MAX_COMPONENT_COUNT = 10_000
_LOG_UNDERFLOW = 750  # exp(-750) is 0 in double precision

_INTEGER_RANGES = frozendict(
    min_components=(1, MAX_COMPONENT_COUNT),
    fixed_components=(1, MAX_COMPONENT_COUNT),
    factors=(0, 64),
)
_BOOLEAN_FIELDS = frozenset({"shared_scales", "hyperpriors", "cutpoints", "warps"})
# The data are standardised, so values outside these ranges are mistakes, and can overflow.
_REAL_RANGES = frozendict(tau1=(0, 10), min_scale=(1e-4, 1))
_DEFAULT_REAL_RANGE = (0.001, 10_000)


class PriorDraw(NamedTuple):
    """One mixture drawn by `Prior.sample`, with m components and d columns."""

    m: int
    alpha: np.ndarray  # (m,) weights
    mu: np.ndarray  # (m, d) means
    sigma: np.ndarray  # (d,) column scales
    nu: np.ndarray  # (m, d); component k has variance sigma² / nu[k]


class ScalePrior(NamedTuple):
    """A log-normal prior of a standard deviation."""

    median: float
    log_sd: float


@dataclass(frozen=True)
class Prior:
    """Settings of the prior. A setting left as None takes the model's default.

    Parameters
    ----------
    a : float, optional
        The weights of m components are Dirichlet(a/m, ..., a/m).
    a10, tau1 : float, optional
        P(m) ∝ exp(-a10 m (log m)^tau1), equation (4.5) of the paper.
    min_components : int, optional
        The smallest m with positive probability.
    fixed_components : int, optional
        Fix m at this value. Excludes `a10` and `tau1`.
    sigma_shape, sigma_rate : float, optional
        The Gamma prior of each column's inverse scale 1/σ.
    mu_precision : float, optional
        The precision of the normal prior of the component means μ.
    nu_shape, nu_rate : float, optional
        The Gamma prior of ν, where a component's variance is σ²/ν. They apply only if
        `shared_scales` and `hyperpriors` are both false, as under ``model="journal"``.
    shared_scales : bool, optional
        Fix every ν at 1, as the working paper does.
    min_scale : float, optional
        The smallest standard deviation of a component, on the latent scale.
    factors : int, optional
        The number of factors in a component. ``model="auto"`` chooses it from the data, and 0
        gives diagonal covariances.
    hyperpriors : bool, optional
        Learn the prior of the components hierarchically.
    cutpoints : bool, optional
        Learn the widths of the discrete columns' intervals.
    warps : bool, optional
        Remove skewness from the ordered columns, and learn a warp of the continuous ones.

    Raises
    ------
    InputError
        If a setting has the wrong type or is out of range.

    Examples
    --------
    >>> Prior(a10=0.1, min_components=2)
    Prior(a10=0.1, min_components=2)
    """

    a: float | None = None
    a10: float | None = None
    tau1: float | None = None
    min_components: int | None = None
    fixed_components: int | None = None
    sigma_shape: float | None = None
    sigma_rate: float | None = None
    mu_precision: float | None = None
    nu_shape: float | None = None
    nu_rate: float | None = None
    shared_scales: bool | None = None
    min_scale: float | None = None
    factors: int | None = None
    hyperpriors: bool | None = None
    cutpoints: bool | None = None
    warps: bool | None = None

    # Constants of the prior that are not settings.
    # Under `paper` and `journal`, a component's level probabilities are Dirichlet with this.
    LEVEL_CONCENTRATION: ClassVar = 1.0

    # `auto`'s hyperpriors, on the latent scale, where a column's standard deviation is about 1.
    # They are weak: held-out scores barely change when a median is halved or doubled.
    INTERCEPT_SCALE: ClassVar = ScalePrior(median=0.3, log_sd=1.0)
    FACTOR_INTERCEPT_SCALE: ClassVar = ScalePrior(median=0.5, log_sd=1.0)
    SHARED_LOADING_SCALE: ClassVar = ScalePrior(median=0.3, log_sd=1.0)
    LOADING_SCALE: ClassVar = ScalePrior(median=0.08, log_sd=1.0)  # about the shared loadings
    LOG_PRECISION_SCALE: ClassVar = ScalePrior(median=0.5, log_sd=0.75)
    BAND_SCALE: ClassVar = ScalePrior(median=0.1, log_sd=1.2)  # of a transform's coefficients
    LOG_PRECISION_SLOPE_SD: ClassVar = 0.5
    # Student t tails let one component, or one loading, stand out without loosening the others.
    INTERCEPT_DEGREES_OF_FREEDOM: ClassVar = 5.0
    SHARED_LOADING_DEGREES_OF_FREEDOM: ClassVar = 8.0
    SHARED_LOG_NU_VARIANCE: ClassVar = 1e-4  # stands for 0 where a sampler needs a density

    def __post_init__(self) -> None:
        for name, value in self._get_settings().items():
            object.__setattr__(self, name, _validate_setting(name, value))

    @classmethod
    def of(cls, model: str, overrides: Prior | None = None) -> ResolvedPrior:
        """Return a model's complete prior.

        Parameters
        ----------
        model : {"auto", "paper", "journal"}
            The preset that supplies the defaults.
        overrides : Prior, optional
            Settings that replace the defaults.

        Returns
        -------
        Prior
            The prior with every default filled in.

        Raises
        ------
        InputError
            If `model` is unknown, or `overrides` changes a setting that would have no effect.

        Examples
        --------
        >>> prior = Prior.of("paper", Prior(a=2))
        >>> prior.a, prior.shared_scales
        (2.0, True)
        """
        if not isinstance(model, str) or model not in _PRESETS:
            choices = ", ".join(map(repr, _PRESETS))
            raise InputError(f"model must be one of {choices}; got {model!r}.")
        if not isinstance(overrides, Prior | None):
            raise InputError(f"prior must be a mixdc.Prior(...) or None; got {overrides!r}.")
        prior = (overrides or Prior())._fill_defaults(model)
        _reject_ignored_settings(prior, model)
        return prior

    def pmf_m(self, m: ArrayLike) -> np.ndarray:
        """Return the prior probability of each component count.

        Parameters
        ----------
        m : array_like of int
            Component counts. Settings left as None take the defaults of ``"journal"``.

        Returns
        -------
        ndarray
            The probabilities, in the shape of `m`.

        Examples
        --------
        >>> Prior(min_components=2).pmf_m([1, 2, 3]).round(3)
        array([0.   , 0.393, 0.239])
        """
        support, probabilities = _tabulate_count_prior(self._fill_defaults("journal"))
        index = np.clip(np.searchsorted(support, np.asarray(m)), 0, len(support) - 1)
        return np.where(support[index] == m, probabilities[index], 0.0)

    def sample(self, n_columns: int, seed: int | np.random.Generator | None = None) -> PriorDraw:
        """Draw a mixture of diagonal normals on the standardised scale.

        Settings left as None take the defaults of ``"journal"``. The draw omits everything that
        ``"auto"`` adds to that model.

        Parameters
        ----------
        n_columns : int
            The dimension d.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        PriorDraw
            `m`, `alpha` (m,), `mu` (m, d), `sigma` (d,) and `nu` (m, d).

        Examples
        --------
        >>> Prior(fixed_components=3).sample(n_columns=2, seed=1).mu.shape
        (3, 2)
        """
        n_columns = validate_integer("n_columns", n_columns, 0, 10**6)
        prior, rng = self._fill_defaults("journal"), np.random.default_rng(seed)
        support, probabilities = _tabulate_count_prior(prior)
        m = int(rng.choice(support, p=probabilities))
        sigma = 1 / rng.gamma(prior.sigma_shape, 1 / prior.sigma_rate, n_columns)
        nu = np.ones((m, n_columns))
        if not prior.shared_scales:
            nu = rng.gamma(prior.nu_shape, 1 / prior.nu_rate, nu.shape)
        mu = rng.standard_normal(nu.shape) / np.sqrt(prior.mu_precision * nu)
        alpha = rng.dirichlet(np.full(m, prior.a / m))
        return PriorDraw(m=m, alpha=alpha, mu=mu, sigma=sigma, nu=nu)

    def _fill_defaults(self, model: str) -> ResolvedPrior:
        prior = replace(_PRESETS[model], **self._get_settings())  # type: ignore[arg-type]
        return cast(ResolvedPrior, prior)

    def _get_settings(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __repr__(self) -> str:
        settings = (f"{name}={value!r}" for name, value in self._get_settings().items())
        return f"Prior({', '.join(settings)})"


if TYPE_CHECKING:

    class ResolvedPrior(Prior):
        """The static type of a `Prior` whose defaults are filled in."""

        a: float
        a10: float
        tau1: float
        min_components: int
        sigma_shape: float
        sigma_rate: float
        mu_precision: float
        nu_shape: float
        nu_rate: float
        shared_scales: bool
        min_scale: float
        hyperpriors: bool
        cutpoints: bool
        warps: bool

else:
    ResolvedPrior = Prior


def get_log_nu_moments(prior: ResolvedPrior) -> tuple[float, float]:
    """Return the mean and the variance of log ν."""
    if prior.shared_scales:
        return 0.0, prior.SHARED_LOG_NU_VARIANCE
    mean = digamma(prior.nu_shape) - math.log(prior.nu_rate)
    return float(mean), float(polygamma(1, prior.nu_shape))


def validate_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    """Return `value` as an int, or raise InputError naming the parameter `name`."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if is_integer and minimum <= (integer := int(cast(int, value))) <= maximum:
        return integer
    raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}; got {value!r}.")


def _validate_setting(name: str, value: object) -> int | float | bool:
    if name in _INTEGER_RANGES:
        return validate_integer(name, value, *_INTEGER_RANGES[name])
    if name in _BOOLEAN_FIELDS:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False; got {value!r}.")
        return bool(value)
    minimum, maximum = _REAL_RANGES.get(name, _DEFAULT_REAL_RANGE)
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if is_real and minimum <= cast(float, value) <= maximum:
        return float(cast(float, value))
    raise InputError(f"{name} must be a number from {minimum} to {maximum:,}; got {value!r}.")


def _reject_ignored_settings(prior: ResolvedPrior, model: str) -> None:
    """Raise InputError if a setting differs from its default and another setting disables it."""
    for switch, ignored_names, remedy in (
        (
            "hyperpriors",
            ("shared_scales", "nu_shape", "nu_rate"),
            "Remove it, or use model='journal'.",
        ),
        ("shared_scales", ("nu_shape", "nu_rate"), "Remove it, or use model='journal'."),
        ("fixed_components", ("a10", "tau1"), "Remove one of the two settings."),
    ):
        for name in ignored_names if getattr(prior, switch) else ():
            if (value := getattr(prior, name)) != getattr(_JOURNAL, name):
                raise InputError(
                    f"{name}={value!r} has no effect with {switch}={getattr(prior, switch)!r} "
                    f"(model={model!r}). {remedy}"
                )
    if prior.fixed_components and prior.fixed_components < prior.min_components:
        raise InputError(
            f"fixed_components={prior.fixed_components} is below "
            f"min_components={prior.min_components}. Remove one of the two settings."
        )


def _tabulate_count_prior(prior: ResolvedPrior) -> tuple[np.ndarray, np.ndarray]:
    """Return every m whose prior probability is representable, and those probabilities."""
    if prior.fixed_components:
        return np.array([prior.fixed_components]), np.ones(1)
    support = prior.min_components + np.arange(3 + math.ceil(_LOG_UNDERFLOW / prior.a10))
    penalty = prior.a10 * support * np.log(support) ** prior.tau1
    odds = np.exp(penalty[0] - penalty)
    return support, odds / odds.sum()


_JOURNAL = Prior(
    a=15,
    a10=0.5,
    tau1=0,
    min_components=1,
    sigma_shape=2.618,
    sigma_rate=1.618,
    mu_precision=1,
    nu_shape=2.618,
    nu_rate=1.618,
    shared_scales=False,
    min_scale=1e-4,
    factors=0,
    hyperpriors=False,
    cutpoints=False,
    warps=False,
)
_PRESETS = frozendict(
    auto=replace(
        _JOURNAL,
        a=3,  # With loadings, fewer components suffice, and surplus ones must empty.
        sigma_shape=1.5,  # σ is what the factors leave, which may be a hundredth of the total.
        sigma_rate=0.3,
        min_scale=0.01,
        factors=None,
        hyperpriors=True,
        cutpoints=True,
        warps=True,
    ),
    paper=replace(_JOURNAL, shared_scales=True),
    journal=_JOURNAL,
)
