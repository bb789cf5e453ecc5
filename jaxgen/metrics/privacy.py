"""Three attacks that try to learn about the training records from the generated ones.

Each sets training records against held-out records, which the model never saw. To bound the time,
only the records that are looked up are subsampled. The records searched never are, since a copy
that was left out of the search would go unnoticed.
"""

from typing import NamedTuple

import numpy as np

from jaxgen.metrics.neighbours import Records, Space, distinct_records, nearest

FALSE_POSITIVE_RATE = 0.01
MOST_QUERIES = 4096
FEWEST_QUERIES = 512
COMPARISONS = 1 << 31  # of one value with another, in one search
REFERENCE_RECORDS = 20_000
RESAMPLES = 1000


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


class Membership(NamedTuple):
    auc: Estimate
    true_positive_rate: Estimate


class Disclosure(NamedTuple):
    """How often a hidden value is guessed, for training and for held-out records."""

    training: float
    held_out: float
    excess: Estimate


def membership(
    generated: Records, train: np.ndarray, test: np.ndarray, space: Space, rng: np.random.Generator
) -> Membership:
    """Tell training records from held-out ones by their distance to the nearest generated record.

    An ordinary record is close to something in any large table. So the attacker, who has other
    held-out records as a reference, suspects an unusual record more at the same distance.
    """
    test = _draw(test, MOST_QUERIES + REFERENCE_RECORDS, rng)
    count = _affordable(generated)
    outsiders, others = np.split(test, [min(count, (len(test) + 1) // 2)])
    reference = distinct_records(others)

    def suspicion(queries: np.ndarray) -> np.ndarray:
        distance = nearest(queries, generated, space).distance.astype(np.int64)
        return nearest(queries, reference, space).distance - (distance << 31)

    return roc_summary(suspicion(_draw(train, count, rng)), suspicion(outsiders), rng)


def roc_summary(members: np.ndarray, outsiders: np.ndarray, rng: np.random.Generator) -> Membership:
    """The AUC of scores that should be higher for members, and the true-positive rate at 1% false
    positives, with bootstrap intervals. Tied scores are ordered at random, in expectation."""
    _, ranks = np.unique(-np.concatenate([members, outsiders]), return_inverse=True)
    groups, levels = np.split(ranks, [len(members)]), ranks.max() + 1

    def curve(groups: list[np.ndarray]) -> tuple[float, float]:
        true, false = (np.bincount(g + 1, minlength=levels + 1).cumsum() / len(g) for g in groups)
        return np.trapezoid(true, false), np.interp(FALSE_POSITIVE_RATE, false, true)

    resampled = [curve([rng.choice(g, len(g)) for g in groups]) for _ in range(RESAMPLES)]
    bounds = np.quantile(resampled, [0.025, 0.975], axis=0)
    auc, rate = np.vstack([curve(groups), bounds]).T.tolist()
    return Membership(Estimate(*auc), Estimate(*rate))


def attribute_disclosure(
    generated: Records,
    train: np.ndarray,
    test: np.ndarray,
    space: Space,
    rng: np.random.Generator,
) -> Disclosure:
    """Guess one hidden value of a record from the generated records nearest in its other values.

    Success on held-out records is what anyone can infer about the population. Only the excess on
    training records is a leak.
    """

    def success(records: np.ndarray) -> np.ndarray:
        queries = _draw(records, _affordable(generated), rng)
        hidden = np.where(queries == space.absent, -1, rng.random(queries.shape)).argmax(axis=1)
        found = nearest(queries, generated, space, hidden)
        return found.agreeing / found.ties

    inside, outside = success(train), success(test)
    excess = float(inside.mean() - outside.mean())
    margin = 1.96 * float(np.sqrt(inside.var() / len(inside) + outside.var() / len(outside)))
    interval = Estimate(excess, excess - margin, excess + margin)
    return Disclosure(float(inside.mean()), float(outside.mean()), interval)


def closer_to_train(
    generated: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    space: Space,
    rng: np.random.Generator,
) -> float:
    """The share of generated records nearer to train than to a holdout as large, ties as half.

    With fewer held-out than training records, cutting train down would hide most copies. Instead
    a tie is split by the numbers of records tied, so that chance alone gives train its share of
    the real records, and the result is rescaled to put chance at one half and copying at one.
    """
    training = distinct_records(train)
    queries = _draw(generated, _affordable(training), rng)
    inside = nearest(queries, training, space)
    outside = nearest(queries, distinct_records(_draw(test, len(train), rng)), space)
    tied, closer = inside.distance == outside.distance, inside.distance < outside.distance
    if len(test) >= len(train):
        return float(np.where(tied, 0.5, closer).mean())
    share = np.where(tied, inside.ties / (inside.ties + outside.ties), closer).mean()
    chance = len(train) / (len(train) + len(test))
    return float(max(0.0, 0.5 + 0.5 * (share - chance) / (1 - chance)))


def _affordable(searched: Records) -> int:
    return min(max(COMPARISONS // searched.positions.size, FEWEST_QUERIES), MOST_QUERIES)


def _draw(records: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return records[rng.choice(len(records), min(count, len(records)), replace=False)]
