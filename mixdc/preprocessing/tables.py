"""Accept the tables of other data frame libraries."""

import pandas as pd
lazy import narwhals


def convert_to_pandas[T](table: T) -> pd.DataFrame | T:
    """Return a Polars or Arrow table as a pandas DataFrame, and any other object unchanged."""
    if isinstance(table, pd.DataFrame | dict):
        return table
    converted: object = narwhals.from_native(table, eager_only=True, pass_through=True)
    return converted.to_pandas() if isinstance(converted, narwhals.DataFrame) else table
