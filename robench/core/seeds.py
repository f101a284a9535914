"""Seeds that follow from what a thing is, not from when or where it runs."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A 63-bit seed that depends on the text of each part and on nothing else."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
