"""The columns of a fitted table: validate a DataFrame and encode it for the sampler."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mixdc._validation import validate_known_names, validate_unique_names
from mixdc.exceptions import InputError
from mixdc.inference import complete_kind, infer_kind, validate_has_values
from mixdc.model import IntervalObservations
from mixdc.preprocessing.date_encoder import DateColumn
from mixdc.preprocessing.encoders import Column, NominalColumn, OrderedColumn
from mixdc.preprocessing.kinds import Date, Kind, Nominal
from mixdc.preprocessing.missing_codes import validate_no_missing_codes
from mixdc.preprocessing.values import find_missing, holds_numbers


@dataclass(frozen=True)
class Schema:
    columns: dict[Hashable, Column]
    row_count: int
    weights_name: Hashable = None  # The column of weights, which queries ignore.
    weights_argument: str | None = None  # "weights" or "survey_weights", if either was passed.
    effective_sample_size: float | None = None  # Kish's, if there are survey weights.

    @classmethod
    def fit(
        cls,
        data: pd.DataFrame,
        declared_kinds: Mapping[Hashable, Kind | str],
        counts: np.ndarray,
        warps: bool,
    ) -> Self:
        """Infer the undeclared kinds and fit each encoder. `counts` holds the row frequencies."""
        validate_known_names(declared_kinds, list(data))
        columns: dict[Hashable, Column] = {}
        inferred_numeric_names = []
        for name in data:
            series = data[name].rename(name)
            validate_has_values(series)
            if name in declared_kinds:
                kind = complete_kind(series, declared_kinds[name])
            else:
                kind = infer_kind(series, counts, warps)
                if holds_numbers(series) and not isinstance(kind, Date | Nominal):
                    inferred_numeric_names.append(name)
            if isinstance(kind, Nominal):
                missing_count = int(counts[find_missing(series)].sum())
                columns[name] = NominalColumn(name, kind, series.dtype, missing_count)
            elif isinstance(kind, Date):
                columns[name] = DateColumn.fit_dates(series, kind, counts, warps)
            else:
                columns[name] = OrderedColumn.fit(series, kind, counts, warps)
        validate_no_missing_codes(data.loc[:, inferred_numeric_names], counts)
        return cls(columns, int(counts.sum()))

    @property
    def ordered(self) -> list[OrderedColumn]:
        return [column for column in self.columns.values() if isinstance(column, OrderedColumn)]

    @property
    def nominal(self) -> list[NominalColumn]:
        return [column for column in self.columns.values() if isinstance(column, NominalColumn)]

    def validate_rows(self, rows: pd.DataFrame | Mapping[Hashable, object]) -> pd.DataFrame:
        """Return a query's rows as a DataFrame that has only fitted columns."""
        table = to_dataframe(rows)
        if self.weights_name is not None and self.weights_name in table:
            table = table.drop(columns=[self.weights_name])
        validate_known_names(table, self.columns)
        return table

    def encode(
        self, rows: pd.DataFrame, at_most: Collection[Hashable] = (), must_occur: bool = False
    ) -> tuple[IntervalObservations, np.ndarray]:
        """Return the encoded rows, and the term that converts their log densities to data units.

        A value in a column of `at_most` represents all values up to it. With `must_occur`, as for
        conditions, a value of probability zero raises `InputError`.
        """
        row_count, ordered, nominal = len(rows), self.ordered, self.nominal
        lower = np.full((row_count, len(ordered)), -np.inf)
        upper = np.full((row_count, len(ordered)), np.inf)
        levels = np.full((row_count, len(nominal)), -1, dtype=np.int32)
        log_factor = np.zeros(row_count)
        for j, column in enumerate(ordered):
            if column.name in rows:
                encode = column.encode_at_most if column.name in at_most else column.encode
                lower[:, j], upper[:, j], term = encode(rows[column.name])
                if must_occur and np.isinf(term).any():
                    raise InputError(
                        f"Column {column.name!r} holds {rows[column.name].iloc[term.argmin()]}, "
                        f"which cannot occur under {column.kind!r}. Correct the value, or declare "
                        "a kind that allows it when fitting."
                    )
                log_factor += term
        for j, nominal_column in enumerate(nominal):
            if nominal_column.name in rows:
                levels[:, j] = nominal_column.encode(rows[nominal_column.name])
        return IntervalObservations(lower, upper, levels), log_factor

    def decode(self, points: np.ndarray, levels: np.ndarray) -> dict[Hashable, pd.Series]:
        """Return each column's values, from standardized points (n, d) and level codes (n, c)."""
        values = {column.name: column.decode(points[:, j]) for j, column in enumerate(self.ordered)}
        for j, column in enumerate(self.nominal):
            values[column.name] = column.decode(levels[:, j])
        return {name: values[name] for name in self.columns}


def to_dataframe(rows: pd.DataFrame | Mapping[Hashable, object]) -> pd.DataFrame:
    """Return the argument `rows` of a query as a DataFrame."""
    table = _broadcast_mapping(rows) if isinstance(rows, Mapping) else rows
    validate_dataframe(table, "rows")
    return table


def validate_dataframe(table: object, argument_name: str) -> None:
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"`{argument_name}` must be a DataFrame, not {type(table).__name__}. "
            "Convert it, or select with two brackets, as in data[[name]] or data.iloc[[0]]."
        )
    validate_unique_names(table.columns)


def _broadcast_mapping(rows: Mapping[Hashable, object]) -> pd.DataFrame:
    """Broadcast scalars explicitly, because pandas fails on an interval such as (5, inf)."""
    lengths = {
        name: len(values)
        for name, values in rows.items()
        if pd.api.types.is_list_like(values) and isinstance(values, Collection)
    }
    row_count = max(lengths.values(), default=1)
    columns = {name: x if name in lengths else [x] * row_count for name, x in rows.items()}
    try:
        return pd.DataFrame(columns or [{}])
    except (ValueError, TypeError) as error:
        raise InputError(
            f"`rows` must map names to scalars or to lists of one length; got lengths {lengths}."
        ) from error
