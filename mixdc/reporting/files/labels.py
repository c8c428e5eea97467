"""Convert the distinct values of a column to labels, or to declared levels."""

import unicodedata

import pandas as pd

from mixdc.exceptions import InputError
from mixdc.reporting.files.options import Declaration
from mixdc.reporting.files.text import describe_cell


def fold_label(label: str) -> str:
    """Return a key that ignores letter case, character width and a final period."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def merge_spellings(texts: pd.Series, counts: pd.Series, notes: list[str]) -> pd.Series:
    """Replace the labels that have the same `fold_label` key by their most frequent spelling."""
    keys = pd.Series(list(map(fold_label, texts.tolist())), index=texts.index, dtype="str")
    if keys.is_unique:
        return texts
    spelling_counts = counts[texts.index].groupby(texts).transform("sum")
    ranked = texts[spelling_counts.sort_values(ascending=False, kind="stable").index]
    merged = ranked.groupby(keys).transform("first")[texts.index]
    if not merged.equals(texts):
        notes.append(
            f"{texts.name}: merged labels that differ only in letter case, character width or a "
            "final period. Declare its levels to keep them distinct."
        )
    return merged


def match_levels(texts: pd.Series, declaration: Declaration) -> pd.Series:
    """Return a categorical on the declared levels, matched exactly, by key, or by numeric value."""
    levels = pd.Series(declaration.levels, dtype="str")
    numeric_levels = pd.to_numeric(levels, errors="coerce")
    codes = pd.Series(float("nan"), index=texts.index)
    for level_keys, keys in (
        (levels, texts),
        (levels.map(fold_label), texts.map(fold_label)),
        (numeric_levels.dropna(), pd.to_numeric(texts, errors="coerce")),
    ):
        codes = codes.fillna(keys.map({key: code for code, key in level_keys.items()}))
    if codes.hasnans:
        raise InputError(
            f"{describe_cell(texts[codes.isna()])}, which is not a declared level. Add it to the "
            "levels, or mark it with --missing."
        )
    categories = pd.Index(levels if numeric_levels.hasnans else numeric_levels)
    if not categories.is_unique:
        raise InputError(f"The levels of {texts.name!r} must be distinct; got {list(levels)}.")
    values = pd.Categorical.from_codes(codes.astype(int), categories, declaration.kind == "ordinal")
    return pd.Series(values, index=texts.index, name=texts.name)
