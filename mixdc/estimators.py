"""scikit-learn estimators. They need the optional dependency: ``mixdc[scikit-learn]``."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mixdc.exceptions import DataWarning
from mixdc.fitting import fit
from mixdc.preprocessing.encoders import Column, OrderedColumn
from mixdc.preprocessing.kinds import Count, Kind, Nominal, Ordinal
from mixdc.preprocessing.tables import convert_to_pandas
from mixdc.preprocessing.values import fill_missing, find_missing, to_numbers, to_object_array
from mixdc.prior import Prior
from mixdc.results import Fit

type Table = pd.DataFrame | ArrayLike
type RandomState = int | np.random.RandomState | None

_MAX_ROWS_PER_QUERY = 2**16  # Bounds the table of incomplete rows times levels.


class _MixtureEstimator(BaseEstimator):
    """The parameters, input validation and fitting that both estimators share."""

    fit_: Fit

    def __init__(
        self,
        columns: Mapping[Hashable, Kind | str] | None = None,
        *,
        model: str = "auto",
        prior: Prior | None = None,
        chains: int | None = None,
        warmup: int | None = None,
        draws: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.columns = columns
        self.model = model
        self.prior = prior
        self.chains = chains
        self.warmup = warmup
        self.draws = draws
        self.random_state = random_state

    def fit(self, X: Table, y: object = None) -> Self:
        """Estimate the joint distribution of the columns of `X` (rows, columns). `y` is ignored."""
        self.fit_ = fit(
            self._validate_table(X, reset=True),
            self.columns,
            model=self.model,
            prior=self.prior,
            chains=self.chains,
            warmup=self.warmup,
            draws=self.draws,
            seed=self._draw_seed(),
            progress=False,
        )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_table(self, X: Table, reset: bool = False) -> pd.DataFrame:
        """Return `X` as a DataFrame. After fitting, its columns match by position."""
        if not reset:
            check_is_fitted(self)
        table = convert_to_pandas(X)
        if isinstance(table, pd.DataFrame):
            validate_data(self, table, reset=reset, skip_check_array=True)
        else:
            table = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        return table if reset else table.set_axis(list(self.fit_.columns), axis=1)

    def _draw_seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class MixtureDensity(DensityMixin, _MixtureEstimator):
    """The posterior predictive distribution of a table, as a scikit-learn density estimator.

    `X` is a numeric array, or a pandas, Polars or Arrow table whose columns may hold labels.
    Missing cells are integrated out.

    Parameters
    ----------
    columns : mapping, optional
        ``{name: kind}``, as in `mixdc.fit`. The columns of an array are named 0, 1, ... Declare
        the levels of a column if a training fold may lack some of them.
    model, prior, chains, warmup, draws
        As in `mixdc.fit`.
    random_state : int or RandomState, optional
        Seeds fitting and sampling.

    Attributes
    ----------
    fit_ : Fit
        The result of `mixdc.fit`.

    Examples
    --------
    >>> import mixdc
    >>> from mixdc.estimators import MixtureDensity
    >>> data = mixdc.datasets.load("penguins")[["species", "body_mass_g"]]
    >>> MixtureDensity(draws=20, random_state=0).fit(data).score_samples(data).shape
    (344,)
    """

    def score_samples(self, X: Table) -> NDArray[np.float64]:
        """Return the log density of each row of `X`, as `Fit.logpdf` does: shape (rows,)."""
        rows = self._validate_table(X)
        return self.fit_.logpdf(rows)

    def score(self, X: Table, y: object = None) -> float:
        """Return the mean log density of the rows of `X`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> pd.DataFrame:
        """Draw `n_samples` rows from the posterior predictive distribution."""
        check_is_fitted(self)
        return self.fit_.sample(n_samples, seed=self._draw_seed())


class MixtureImputer(OneToOneFeatureMixin, TransformerMixin, _MixtureEstimator):
    """Fill missing cells from the conditional distribution given the row's other cells.

    A number or a date gets its conditional mean, and a label its most probable level. These
    minimize prediction error but understate variability. For inference, set `sample_posterior`
    and vary `random_state`, or use `Fit.impute`.

    Parameters
    ----------
    columns : mapping, optional
        ``{name: kind}``, as in `mixdc.fit`. The columns of an array are named 0, 1, ...
    sample_posterior : bool, default False
        Whether to draw the missing cells at random instead.
    model, prior, chains, warmup, draws
        As in `mixdc.fit`.
    random_state : int or RandomState, optional
        Seeds fitting and sampling.

    Attributes
    ----------
    fit_ : Fit
        The result of `mixdc.fit`.

    Examples
    --------
    >>> import mixdc
    >>> from mixdc.estimators import MixtureImputer
    >>> data = mixdc.datasets.load("penguins")[["sex", "body_mass_g"]]
    >>> imputer = MixtureImputer(draws=20, random_state=0).set_output(transform="pandas")
    >>> imputer.fit_transform(data).isna().sum().tolist()
    [0, 0]
    """

    def __init__(
        self,
        columns: Mapping[Hashable, Kind | str] | None = None,
        *,
        sample_posterior: bool = False,
        model: str = "auto",
        prior: Prior | None = None,
        chains: int | None = None,
        warmup: int | None = None,
        draws: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            columns,
            model=model,
            prior=prior,
            chains=chains,
            warmup=warmup,
            draws=draws,
            random_state=random_state,
        )
        self.sample_posterior = sample_posterior

    def transform(self, X: Table) -> pd.DataFrame | NDArray[np.float64]:
        """Return `X` with its missing cells filled: an array for an array, or else a DataFrame.

        An observed value outside the fitted support, such as a new label, is kept but is not
        conditioned on, and issues a `DataWarning` if its row is incomplete.
        """
        table = self._validate_table(X)
        is_missing = np.column_stack([find_missing(series) for _, series in table.items()])
        is_incomplete = is_missing.any(axis=1)
        conditions = _mask_unsupported(self.fit_, table[is_incomplete])
        if self.sample_posterior:
            (sampled,) = self.fit_.impute(conditions, seed=self._draw_seed())
        result = table.copy()
        for j, name in enumerate(table):
            if (mask := is_missing[is_incomplete, j]).any():
                values = (
                    sampled[name][mask]
                    if self.sample_posterior
                    else _predict_values(self.fit_, name, conditions[mask])
                )
                # A column's own method would round a mean to an integer dtype.
                is_numeric = pd.api.types.is_numeric_dtype(values)
                fill = fill_missing if is_numeric else self.fit_.schema.columns[name].fill_missing
                result[name] = fill(table[name], values)
        is_table = isinstance(convert_to_pandas(X), pd.DataFrame)
        return result if is_table else result.to_numpy(np.float64)


def _mask_unsupported(fitted: Fit, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with a missing cell in place of each value that `fitted` excludes."""
    rows = rows.copy()
    for name, column in fitted.schema.columns.items():
        if (is_unsupported := _find_unsupported(column, rows[name])).any():
            warnings.warn(
                f"Column {name!r} holds {rows[name][is_unsupported].iloc[0]!r}, outside the fitted "
                "support, so imputation does not condition on it. Declare the kind in `columns`.",
                DataWarning,
                stacklevel=3,
            )
            rows[name] = rows[name].mask(is_unsupported)
    return rows


def _find_unsupported(column: Column, series: pd.Series) -> np.ndarray:
    if isinstance(column.kind, Ordinal | Nominal):
        return ~series.isin(column.kind.levels).to_numpy() & ~find_missing(series)
    assert isinstance(column, OrderedColumn)
    if not pd.api.types.is_numeric_dtype(series):
        return np.zeros(len(series), bool)
    numbers = to_numbers(series)
    is_fraction = isinstance(column.kind, Count) & (numbers % 1 > 0)
    return column.grid.is_outside_support(numbers) | is_fraction


def _predict_values(fitted: Fit, name: Hashable, rows: pd.DataFrame) -> pd.Series:
    """Return the point prediction of column `name` in each of `rows`."""
    column, kind = fitted.schema.columns[name], fitted.columns[name]
    levels = kind.levels if isinstance(kind, Ordinal | Nominal) else ()
    is_boolean = bool(levels) and isinstance(levels[0], bool)
    has_categories = bool(levels) and isinstance(rows[name].dtype, pd.CategoricalDtype)
    if (
        isinstance(column, OrderedColumn)
        and column.is_numeric
        and not (is_boolean or has_categories)
    ):
        return fitted.predict(name, rows)["estimate"]

    candidates, codes = to_object_array(levels), []
    block_size = max(_MAX_ROWS_PER_QUERY // len(levels), 1)
    for start in range(0, len(rows), block_size):
        block = rows.iloc[start : start + block_size]
        query = block.iloc[np.arange(len(block)).repeat(len(levels))].reset_index(drop=True)
        query[name] = np.tile(candidates, len(block))
        log_probability = fitted.logpdf(query, given=[other for other in rows if other != name])
        codes.append(log_probability.reshape(len(block), -1).argmax(axis=1))
    return pd.Series(candidates[np.concatenate(codes)]).infer_objects()
