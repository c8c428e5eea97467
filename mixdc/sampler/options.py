"""The user's choices about a run, which mean the same for every sampler."""

from dataclasses import dataclass

from mixdc.exceptions import InputError
from mixdc.prior import MAX_COMPONENT_COUNT, validate_integer

MAX_MEMORY_BYTES = 8e9
_RANGES = frozendict(
    chains=(1, 256),
    warmup=(0, 10**8),
    draws=(1, 10**7),
    thin=(1, 10**6),
    init_components=(1, MAX_COMPONENT_COUNT),
)


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `mixdc.fit` with these names. The sampler chooses those that are None."""

    chains: int | None = None
    warmup: int | None = None
    draws: int | None = None
    thin: int | None = None
    init_components: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        for name, limits in _RANGES.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, validate_integer(name, value, *limits))


def validate_memory(byte_count: float) -> None:
    """Raise InputError if a run would need more than `MAX_MEMORY_BYTES`."""
    if byte_count > MAX_MEMORY_BYTES:
        raise InputError(
            f"The fit would need about {byte_count / 1e9:,.0f} GB, and the limit is "
            f"{MAX_MEMORY_BYTES / 1e9:.0f} GB. Use fewer chains, draws, rows, columns or levels; "
            "a larger `thin` runs longer without storing more draws."
        )
