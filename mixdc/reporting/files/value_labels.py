"""Apply the value labels, missing values and measurement levels of a Stata, SPSS or SAS file."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError
from mixdc.reporting.files.labels import fold_label
from mixdc.reporting.files.options import Declaration, ReadOptions
from mixdc.reporting.files.raw_table import Code, Variable
from mixdc.reporting.files.text import format_cell, normalize_text

# A label that declares its code missing, after an optional number such as "-9." or "(98)".
_NON_RESPONSE_LABEL = re.compile(
    r"[-\d\W]*(refus(ed|al)( to answer)?|(do not|don.?t) know|dk|missing( data| values?)?|"
    r"no (answer|response)|non.?response|not (applicable|answered|ascertained|asked|stated)|"
    r"inap(plicable)?|(declined?|prefer not) to (answer|say)|skipped|not in universe|n/?a)"
    r"(\W*$|\s*[,;:/(].*)"
)
# The conventional non-response codes above a scale: 7 to 9, 77, 88, 96 to 99, 996 to 999, ...
_HIGH_CODE = re.compile(r"[7-9]|9+[4-9]|6{2,}|7{2,}|8{2,}")
# SPSS assigns "nominal" by default below this many distinct values, and "scale" from it on.
_MAX_MEASURED_LEVELS = 24


def apply_value_labels(
    column: pd.Series,
    variable: Variable,
    declaration: Declaration | None,
    options: ReadOptions,
    notes: list[str],
) -> tuple[pd.Series, str]:
    """Return the column with missing codes masked, and the kind that the file declares, or "".

    A column becomes a categorical of its labels only if every remaining value has a label.
    """
    is_numeric = column.dtype.kind in "iuf"
    has_metadata = variable.value_labels or variable.missing_ranges
    is_measured = is_numeric and variable.measurement_level in ("nominal", "ordinal")
    is_coded = is_numeric or pd.api.types.is_string_dtype(column)
    if not (is_coded and (has_metadata or is_measured)):
        return column, ""
    labels = {
        code: normalize_text(label) or format_cell(code)
        for code, label in variable.value_labels.items()
        if isinstance(code, str) != is_numeric
    }
    observed = set(column.dropna().unique().tolist())
    missing = _find_missing_codes(observed, labels, variable, declaration, options)
    if masked := sorted(missing & observed):
        # An unlabelled value in a declared range may be a respondent's answer, so is not quoted.
        markers = [f"{format_cell(code)} ({labels[code]})" for code in masked if code in labels]
        listing = f", including {', '.join(markers)}" if markers else ""
        notes.append(f"{column.name}: read its missing-value codes as missing{listing}.")
        column = column.mask(column.isin(masked))
    observed -= missing
    labels = {code: label for code, label in labels.items() if code not in missing}

    level = variable.measurement_level
    is_labelled = bool(observed) and observed <= labels.keys()
    if is_numeric and declaration is None and not (is_labelled and level == "nominal"):
        suspects = _find_suspect_codes(observed, labels)
        _validate_no_suspect_codes(column, suspects & observed, labels)
        labels = {code: label for code, label in labels.items() if code not in suspects}
    if is_labelled and not _requests_codes(declaration, labels):
        is_ordered = is_numeric and (declaration.kind if declaration else level) != "nominal"
        if is_ordered and level != "ordinal" and declaration is None and len(labels) > 2:
            notes.append(
                f"{column.name}: ordered its labels by their codes. Declare it nominal if they "
                "have no order."
            )
        column = _replace_codes(column, labels, is_ordered)
    # A declared kind disables the checks of `mixdc.fit` for identifiers and undeclared codes.
    if is_measured and 0 < len(observed) <= _MAX_MEASURED_LEVELS:
        if is_labelled or not _find_suspect_codes(observed, observed):
            return column, level
    return column, ""


def _find_missing_codes(
    observed: set[Code],
    labels: Mapping[Code, str],
    variable: Variable,
    declaration: Declaration | None,
    options: ReadOptions,
) -> set[Code]:
    """Return the codes that are declared missing, labelled as non-response, or in `missing`."""
    codes = observed | labels.keys()
    missing = codes & {"", *options.missing_codes, *(options.missing or ())}
    if variable.missing_ranges and codes:
        index = pd.Series(list(codes))
        for lower, upper in variable.missing_ranges:
            missing.update(index[index.between(lower, upper)].tolist())
    markers = set(map(fold_label, options.missing_markers))
    missing.update(code for code, label in labels.items() if fold_label(label) in markers)
    if declaration and declaration.kind == "nominal" and not declaration.levels:
        return missing

    levels = set(map(fold_label, declaration.levels if declaration else ()))
    non_response = {
        code
        for code, label in labels.items()
        if _NON_RESPONSE_LABEL.fullmatch(fold_label(label))
        and levels.isdisjoint([fold_label(label), format_cell(code)])
    }
    # "Don't know" between two answers is the midpoint of a scale.
    answers = sorted(codes - missing - non_response) if codes <= labels.keys() else []
    if answers and len(answers) % 2 == 0:
        lower, upper = answers[len(answers) // 2 - 1], answers[len(answers) // 2]
        non_response = {code for code in non_response if sorted([lower, code, upper])[1] != code}
    return missing | non_response


def _find_suspect_codes(observed: set[Code], candidates: Collection[Code]) -> set[Code]:
    """Return the `candidates` that lie outside the scale where non-response is usually coded."""
    codes = np.array(sorted(observed.union(candidates)), dtype=float)
    is_candidate = np.isin(codes, list(candidates))
    is_negative = codes < 0
    suspects = np.zeros(len(codes), dtype=bool)
    if len(codes) < 3:
        return set()
    is_bipolar = codes[0] == -codes[-1] and (len(codes) < 4 or np.ptp(np.diff(codes)) <= 1)
    if is_candidate[is_negative].all() and not is_bipolar and not is_negative.all():
        suspects |= is_negative

    gaps = np.diff(codes)
    for index in range(len(codes) - 1, is_negative.sum() + 1, -1):
        if not (is_candidate[index] and _HIGH_CODE.fullmatch(format_cell(float(codes[index])))):
            break
        if gaps[index - 1] > gaps[is_negative.sum() : index - 1].max():
            suspects[index:] = True
    return set(codes[suspects].tolist())


def _validate_no_suspect_codes(
    column: pd.Series, suspects: set[Code], labels: Mapping[Code, str]
) -> None:
    if suspects:
        codes = sorted(suspects)
        listing = ", ".join(
            f"{format_cell(code)} ({labels[code]!r}, {column.eq(code).sum()} rows)"
            for code in codes
        )
        flags = " ".join(f"--missing={format_cell(code)}" for code in codes)
        raise InputError(
            f"Column {column.name!r} holds labelled codes outside its scale that the file does "
            f"not declare missing: {listing}. Mark them missing with {flags}, or keep them by "
            f"declaring the column's kind, as in --kind '{column.name}=nominal'."
        )


def _requests_codes(declaration: Declaration | None, labels: Mapping[Code, str]) -> bool:
    """Return whether `declaration` refers to the codes instead of their labels."""
    if declaration is None or not declaration.levels:
        return declaration is not None and declaration.kind not in ("nominal", "ordinal")
    return set(map(fold_label, declaration.levels)).isdisjoint(map(fold_label, labels.values()))


def _replace_codes(column: pd.Series, labels: Mapping[Code, str], is_ordered: bool) -> pd.Series:
    """Return a categorical with one level for each label, in the order of the codes."""
    codes = sorted(labels)
    label_counts = Counter(labels.values())
    levels = [
        labels[code] if label_counts[labels[code]] == 1 else f"{labels[code]} ({format_cell(code)})"
        for code in codes
    ]
    values = pd.Categorical.from_codes(pd.Index(codes).get_indexer(column), levels, is_ordered)
    return pd.Series(values, index=column.index, name=column.name)
