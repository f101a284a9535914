"""The largest graph that robench loads. Readers check a declared size here before they allocate it."""

from robench.errors import UsageError

LIMITS = {
    "nodes": 5_000_000,
    "links": 50_000_000,
    "features": 5_000_000,
    "feature values": 500_000_000,
    "classes": 1_000,
    "bytes": 4_000_000_000,  # of one file or array, once decompressed
}


def check_size(origin: object, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise UsageError(f"{origin} has {count:,} {what} or more, past the limit of {LIMITS[what]:,}.")
