"""Sizes of batches that keep memory bounded and compilations few."""


def power_of_two_within(limit: int) -> int:
    """The largest up to `limit`, or 1. Such a batch divides a block with no remainder."""
    return 1 << (max(limit, 1).bit_length() - 1)
