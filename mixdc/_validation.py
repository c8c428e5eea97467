"""Validate user-supplied names, with the same error messages throughout the package."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from difflib import get_close_matches

from mixdc.exceptions import InputError

_MAX_LISTED_NAMES = 30


def validate_known_names(
    names: Iterable[object], known_names: Collection[object], noun: str = "column"
) -> None:
    """Raise `InputError` for the first name not in `known_names`, suggesting the closest match."""
    for name in names:
        if not isinstance(name, Hashable) or name not in known_names:
            matches = get_close_matches(str(name), list(map(str, known_names)), n=1)
            hint = f" Did you mean {matches[0]!r}?" if matches else ""
            choices = list(map(repr, known_names))
            if len(choices) > _MAX_LISTED_NAMES:
                choices[_MAX_LISTED_NAMES:] = ["…"]
            raise InputError(
                f"Unknown {noun} {name!r}.{hint} Use only these: {', '.join(choices) or 'none'}."
            )


def validate_unique_names(names: Iterable[Hashable]) -> None:
    """Raise `InputError` if a column name occurs more than once."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"More than one column is named {name!r}. Rename all but one.")
