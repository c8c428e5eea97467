"""Find the order of text labels from their leading numbers or from a standard response scale."""

import re
from collections.abc import Sequence

import numpy as np

from mixdc.preprocessing.missing_codes import find_missing_codes

_NUMBERED_LABEL = re.compile(r"[(\[$€£]?(-?\d+(?:,\d{3})*(?:\.\d+)?)(?![^\W_])(.*)", re.DOTALL)
_CODE_SEPARATOR = re.compile(r"\s*[-–—.:=)\]]\s*[^\W\d]")

_POLES = (
    ("disagree", "agree"),
    ("disapprove", "approve"),
    ("dissatisfied", "satisfied"),
    ("unsatisfied", "satisfied"),
    ("unlikely", "likely"),
    ("unimportant", "important"),
    ("oppose", "support"),
    ("oppose", "favor"),
    ("oppose", "favour"),
)
# In increasing order of intensity. The empty string is the unmodified pole.
_MODIFIERS = (
    *("slightly", "a little", "mildly", "tend to", "somewhat", "fairly", "moderately", "mostly"),
    *("", "very", "strongly", "very strongly", "extremely", "completely", "totally"),
)
_NEUTRAL_LABEL = re.compile(r"neutral|undecided|neither( .+ n?or .+)?")
_UNIPOLAR_SCALES = (
    (
        *("never", "almost never", "rarely", "seldom", "occasionally", "sometimes", "often"),
        *("frequently", "very often", "almost always", "always"),
    ),
    ("very poor", "very bad", "poor", "bad", "fair", "good", "very good", "excellent"),
    ("very low", "low", "medium", "moderate", "high", "very high"),
)
# Order adds nothing to the model of a yes/no column, so this serves only a declared ordinal.
_BINARY_SCALES = (("no", "yes"), ("false", "true"))


def sort_labels(labels: Sequence[object], is_declared_ordinal: bool = False) -> list[str] | None:
    """Return `labels` from lowest to highest, or None if their text does not determine an order."""
    texts = [label for label in labels if isinstance(label, str)]
    if len(texts) < len(labels):
        return None
    keys = [" ".join(text.casefold().replace("−", "-").split()) for text in texts]
    scales = _UNIPOLAR_SCALES + (_BINARY_SCALES if is_declared_ordinal else ())
    candidates = [
        _rank_by_number(keys, is_declared_ordinal),
        *(_rank_by_intensity(keys, *poles) for poles in _POLES),
        *([scale.index(key) for key in keys] for scale in scales if set(keys) <= set(scale)),
    ]
    for ranks in candidates:
        if ranks is not None and len(set(ranks)) == len(texts):
            return [texts[index] for index in np.argsort(ranks)]
    return None


def _rank_by_number(keys: list[str], is_declared_ordinal: bool) -> list[float] | None:
    matches = [match for key in keys if (match := _NUMBERED_LABEL.fullmatch(key))]
    if len(matches) < len(keys):
        return None
    numbers = [float(match[1].replace(",", "")) for match in matches]
    suffixes = [match[2] for match in matches]
    # Numbers with different units, as in "6 months" and "2 years", are not comparable.
    units = {word for suffix in suffixes for word in re.findall(r"([^\W\d]+?)s?\b", suffix)}
    are_quantities = len(units - {"to", "or", "and", "more", "over", "older", "above"}) <= 1
    sorted_numbers = np.unique(numbers)
    are_codes = np.all(np.diff(sorted_numbers) == 1) or all(
        not suffix or _CODE_SEPARATOR.match(suffix) for suffix in suffixes
    )
    if not (are_quantities or are_codes):
        return None
    if is_declared_ordinal:
        return numbers
    # Bare numbers stored as text may be postal codes, and "99 - Refused" is not a top level.
    frequencies = np.full(len(sorted_numbers), 10)
    has_missing_code = are_codes and find_missing_codes(sorted_numbers, frequencies).any()
    return numbers if any(suffixes) and not has_missing_code else None


def _rank_by_intensity(keys: list[str], negative: str, positive: str) -> list[int] | None:
    ranks = {}
    for intensity, modifier in enumerate(_MODIFIERS, start=1):
        for pole, sign in ((negative, -1), (positive, 1)):
            for label in (f"{modifier} {pole}", f"{pole} {modifier}"):
                ranks[label.strip()] = sign * intensity
    ranks |= dict.fromkeys(filter(_NEUTRAL_LABEL.fullmatch, keys), 0)
    return [ranks[key] for key in keys] if set(keys) <= set(ranks) else None
