"""Parse the text of a column as numbers. Only that column's values decide its decimal mark."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixdc.exceptions import InputError
from mixdc.reporting.files.text import HEAD_SIZE, describe_cell, match_pattern, matches_all

_CURRENCY = (
    r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₦₱฿₫₴]|kr\.?|zł|Kč|Fr\.|Rs\.?|"
    r"AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|USD|ZAR"
)
_UNIT = rf"(?:{_CURRENCY}|%)"
# Currencies whose locales write a comma only between groups of digits.
_DECIMAL_POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹", "₩", "Rs", "Rs.", "USD", "GBP", "INR")


def _build_number_pattern(decimal_mark: str, group_separator: str) -> str:
    separator = f"[{group_separator} '’]"
    western = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group_separator == "," else ""
    mantissa = rf"(?:(?:\d+|{western}{indian})(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)"
    return rf"[-+]?(?:{mantissa}(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


_NUMBER_PATTERNS = {".": _build_number_pattern(".", ","), ",": _build_number_pattern(",", ".")}
# A number under both marks, with values that differ by a factor of 1,000.
_AMBIGUOUS_PATTERN = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
# Conversion would lose the zeros of 02134, or the last digits of an integer beyond int64.
_CODE_PATTERN = r"0\d{2,}|\d{19,}"
_CHOICE_LIST_PATTERN = r"[1-9]\d?(?:, ?[1-9]\d?)*"
_MAX_EXACT_INTEGER = 2**53


def parse_plain_numbers(column: pd.Series, markers: Collection[str]) -> pd.Series | None:
    """Return a text column as numbers if it needs no interpretation, else None.

    This is the fast path for the common case, and agrees with `parse_numbers`. `markers` become
    missing values.
    """
    texts = pa.array(column)
    texts = pc.if_else(pc.is_in(texts, pa.array(markers, texts.type)), None, texts)
    try:
        pc.cast(texts[:HEAD_SIZE], pa.float64())  # A failing cast is slow, so test a few first.
        numbers = np.asarray(pc.cast(texts, pa.float64()))
    except pa.ArrowInvalid:
        return None
    is_code = pc.and_(pc.starts_with(texts, "0"), pc.greater(pc.binary_length(texts), 2))
    if (
        pc.any(pc.and_(is_code, pc.ascii_is_decimal(texts))).as_py()
        or (np.abs(numbers) >= _MAX_EXACT_INTEGER).any()
        or np.isnan(numbers).sum() != texts.null_count
    ):
        return None
    decimals = texts.filter(pc.match_substring(texts, "."))[:HEAD_SIZE].to_pylist()
    if decimals and all(re.fullmatch(_AMBIGUOUS_PATTERN, text) for text in decimals):
        return None
    return pd.Series(numbers, index=column.index, name=column.name)


def cast_integers(numbers: pd.Series) -> pd.Series:
    """Return floats as Int64 if they are all exact integers."""
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    is_missing = np.isnan(values)
    values = np.where(is_missing, 0, values)
    if ((np.abs(values) >= _MAX_EXACT_INTEGER) | (values != np.rint(values))).any():
        return numbers
    integers = pd.arrays.IntegerArray(values.astype(np.int64), is_missing)
    return pd.Series(integers, index=numbers.index, name=numbers.name)


def find_numerals(texts: pd.Series) -> pd.Series:
    """Return which values are numbers under either decimal mark, with or without a unit."""
    return match_pattern(_remove_notation(texts), "|".join(_NUMBER_PATTERNS.values()))


def has_codes(texts: pd.Series) -> bool:
    """Return whether any value is a string of digits that conversion would change."""
    return bool(match_pattern(texts, _CODE_PATTERN).any())


def has_choice_lists(texts: pd.Series, decimal: str, delimiter: str) -> bool:
    """Return whether the values list the options of a multiple-choice question, as 1,3 does."""
    if not matches_all(texts, _CHOICE_LIST_PATTERN):
        return False
    lists = [list(map(int, text.split(","))) for text in texts[texts.str.contains(",")]]
    if any(len(options) > 2 for options in lists) or texts.str.contains(" ").any():
        return True
    # Pairs are also decimal numbers, as they usually are in a semicolon-delimited file.
    expects_decimal_comma = decimal == "," or (not decimal and delimiter == ";")
    return bool(lists) and not expects_decimal_comma and all(low < high for low, high in lists)


def parse_numbers(texts: pd.Series, decimal: str, delimiter: str, notes: list[str]) -> pd.Series:
    """Parse values that `find_numerals` accepts. Raise InputError if they are ambiguous."""
    bare = _remove_notation(texts)
    unit = _find_unit(texts[texts != bare], texts[texts == bare])
    mark = _select_decimal_mark(texts, bare, unit, decimal, delimiter, notes)
    if unit:
        notes.append(f"{texts.name}: removed the unit {unit!r} from its numbers.")
    if texts.str.contains("(", regex=False).any():
        notes.append(f"{texts.name}: read numbers in parentheses as negative.")
    for separator in (",", " ", "'", "’") if mark == "." else (".", " ", "'", "’"):
        bare = bare.str.replace(separator, "")
    plain = pa.array(bare.str.replace(",", ".").str.removeprefix("+"))
    is_integer = matches_all(bare, r"[-+]?\d{1,18}")
    numbers = np.asarray(pc.cast(plain, pa.int64() if is_integer else pa.float64()))
    return pd.Series(numbers, texts.index, "Int64" if is_integer else float, texts.name)


def _remove_notation(texts: pd.Series) -> pd.Series:
    """Remove a unit and a top code's plus sign, and write (1.5), 1.5- and −1.5 as -1.5."""
    has_notation = texts.str.contains("[^-0-9.,]|-$")
    if not has_notation.any():
        return texts
    bare = texts[has_notation].str.replace("−", "-")
    bare = bare.str.replace(
        rf"^([-+(]?) ?{_UNIT} ?|(\d\)?) ?{_UNIT}(\)?\+?)$", r"\1\2\3", regex=True
    )
    bare = bare.str.replace(r"^\(([\d.,][^()]*)\)$", r"-\1", regex=True)
    # A trailing minus needs a separator, since 2- may be a school grade.
    bare = bare.str.replace(r"^([\d.,]*[.,]\d+)-$", r"-\1", regex=True)
    return texts.mask(has_notation, bare.str.replace(r"(\d) ?\+$", r"\1", regex=True))


def _find_unit(decorated: pd.Series, undecorated: pd.Series) -> str:
    """Return the one currency or percent sign of a column, or "" if it has none."""
    if decorated.empty:
        return ""
    units = decorated.str.replace(rf"^.*?({_UNIT}).*$|^.*$", r"\1", regex=True)
    examples = dict(zip(*(part[~units.duplicated()] for part in (units, decorated)), strict=True))
    if len(undecorated):
        examples[""] = undecorated.iloc[0]
    # An amount without its currency is the same amount, but 0.5 beside 50% may not be 0.5%.
    if "%" not in examples:
        examples.pop("", None)
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(
            f"Column {decorated.name!r} mixes units: {first!r} and {second!r}. Use one unit "
            "throughout the column."
        )
    return next(iter(examples), "")


def _select_decimal_mark(
    texts: pd.Series, bare: pd.Series, unit: str, decimal: str, delimiter: str, notes: list[str]
) -> str:
    """Return the decimal mark under which every value of `bare` is a number."""
    marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if matches_all(bare, pattern)]
    is_ambiguous = match_pattern(bare, _AMBIGUOUS_PATTERN)
    if decimal and is_ambiguous.any():
        marks = [mark for mark in marks if mark == decimal]
    if not marks:
        is_valid = {
            mark: match_pattern(bare, pattern) for mark, pattern in _NUMBER_PATTERNS.items()
        }
        mark = decimal or max(is_valid, key=lambda mark: is_valid[mark].sum())
        raise InputError(
            f"{describe_cell(texts[~is_valid[mark]])}, which is not a number with the column's "
            f"decimal mark, {mark!r}. Use one decimal mark throughout the column."
        )
    if marks == [","] and not decimal:
        if delimiter != ";" or matches_all(texts, _CHOICE_LIST_PATTERN):
            notes.append(f"{texts.name}: read ',' as its decimal mark.")
    if len(marks) == 1 or not is_ambiguous.any():
        return marks[0]

    if not _has_decimal_point_convention(texts, bare, is_ambiguous, unit, delimiter):
        raise InputError(
            f"{describe_cell(texts[is_ambiguous])}, whose separator may precede decimals or "
            "thousands. Name the decimal mark with --decimal . or --decimal ,"
        )
    notes.append(f"{texts.name}: assumed the decimal mark '.'. --decimal overrides it.")
    return "."


def _has_decimal_point_convention(
    texts: pd.Series, bare: pd.Series, is_ambiguous: pd.Series, unit: str, delimiter: str
) -> bool:
    """Return whether the notation implies a decimal point for values such as 1.234 or 1,234."""
    has_comma = bare[is_ambiguous].str.contains(",")
    is_currency = unit not in ("", "%")
    if has_comma.all():
        is_accounting = not unit and delimiter != ";" and texts.str.startswith("(").any()
        return bool(
            unit in _DECIMAL_POINT_CURRENCIES or (is_currency and delimiter == ",") or is_accounting
        )
    # Software writes 950.000 and 1.200, or 950 and 1.2. Only grouping gives 950 beside 1.200.
    integers = bare[~is_ambiguous]
    is_grouped = integers.str.contains(r"\d{3}").any() or (
        integers.str.contains("[1-9]").any() and bare[is_ambiguous].str.endswith("0").any()
    )
    return delimiter == "," and not (has_comma.any() or is_currency or is_grouped)
