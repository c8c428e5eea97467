"""Normalize and match text, and quote it in messages."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A test that fails on a column almost always fails on this many of its first values.
HEAD_SIZE = 64

_ZERO_WIDTH = re.compile("[\u200b\ufeff\u200e\u200f]")


def normalize_text(value: object) -> str:
    """Return `value` in NFC form, with single spaces and no zero-width characters."""
    visible = _ZERO_WIDTH.sub("", str(value))
    return " ".join(unicodedata.normalize("NFC", visible).split())


def normalize_texts(texts: pd.Series) -> pd.Series:
    """Apply `normalize_text` to a column, skipping the ASCII values that it would not change."""
    texts = texts.astype("str").str.strip()
    is_affected = texts.str.contains("[^ -~]|  ")
    if is_affected.any():
        texts[is_affected] = texts[is_affected].map(normalize_text)
    return texts


def match_pattern(texts: pd.Series, pattern: str) -> pd.Series:
    """Return which values match `pattern` in full. Unlike pandas, Arrow keeps digits to ASCII."""
    is_match = pc.match_substring_regex(pa.array(texts, pa.large_string()), f"^(?:{pattern})$")
    return pd.Series(np.asarray(is_match), index=texts.index)


def matches_all(texts: pd.Series, pattern: str) -> bool:
    """Return whether every value matches `pattern` in full."""
    return all(match_pattern(part, pattern).all() for part in (texts.iloc[:HEAD_SIZE], texts))


def describe_cell(values: pd.Series) -> str:
    """Name the column, the content and the row of the first of `values`."""
    return f"Column {values.name!r} holds {str(values.iloc[0])[:80]!r} in row {values.index[0]}"


def format_cell(value: object) -> str:
    """Return a typed cell as a spreadsheet displays it: 3, not 3.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
