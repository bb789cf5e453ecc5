"""Ranks with uncertainty, from the two things that chance decides: the seeds and the test rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

REPLAYS = 20_000


def rank(
    losses: Sequence[Sequence[float]], influences: np.ndarray, shares: np.ndarray
) -> pd.DataFrame:
    """Each candidate's mean loss and rank, with 95% intervals, and its chance of being best.

    Args:
        losses: For each candidate, the loss of each seed.
        influences: [candidates, rows]. A loss varies with the choice of test rows as the mean of
            these does. All face the same rows, so what is hard for all cancels in the ranks.
        shares: The rows' weights, which sum to one.
    """
    rng = np.random.default_rng(0)
    deviations = (influences - (influences @ shares)[:, None]) * shares
    directions, spreads, _ = np.linalg.svd(deviations, full_matrices=False)
    means = np.array([np.mean(own) for own in losses])
    replays = means + rng.standard_normal((REPLAYS, len(spreads))) @ (directions * spreads).T
    for index, own in enumerate(losses):
        if len(own) > 1:
            error = np.std(own, ddof=1) / np.sqrt(len(own))
            replays[:, index] += error * rng.standard_t(len(own) - 1, REPLAYS)
    # Equal losses, up to rounding, share the better rank.
    ranks = 1 + (replays[:, None, :] < replays[:, :, None] - 1e-9).sum(axis=2)
    first, own_rank = ranks == 1, 1 + (means < means[:, None] - 1e-9).sum(axis=1)
    low, high = np.quantile(replays, [0.025, 0.975], axis=0)
    best, worst = np.quantile(ranks, [0.025, 0.975], axis=0, method="nearest")
    return pd.DataFrame(
        {
            "rank": own_rank,
            "rank_low": np.minimum(best, own_rank),
            "rank_high": np.maximum(worst, own_rank),
            "chance_best": (first / first.sum(axis=1, keepdims=True)).mean(axis=0),
            "loss": means,
            "loss_low": np.maximum(low, 0),
            "loss_high": high,
        }
    )
