"""The input models' peers, which all grow trees. Each fits one target at a time."""

import functools
import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

from .serving import Adapter, Answer, Job, cores, serve

Quantiles = Callable[[pd.DataFrame], np.ndarray]  # of conditions: [rows, levels]
_PATIENCE = 50
_DRAWS = 100
_LEAVES = (1, 5, 25)


def lightgbm(x: pd.DataFrame, y: np.ndarray, job: Job) -> Quantiles:
    """A fit for each level, with the trees, rate and early stopping that Treeffuser gives it."""
    import lightgbm as lgb

    cut = _training_rows(x)
    train = lgb.Dataset(x[:cut], y[:cut])
    valid = train.create_valid(x[cut:], y[cut:])
    settings = {"objective": "quantile", "early_stopping_round": _PATIENCE, "verbose": -1}
    settings |= {"seed": job.seed, "num_threads": cores()}
    fits = [lgb.train(settings | {"alpha": level}, train, 3000, [valid]) for level in job.levels]
    return lambda given: np.column_stack([fit.predict(given) for fit in fits])


def quantile_forest(x: pd.DataFrame, y: np.ndarray, job: Job) -> Quantiles:
    """No one leaf size suits both smooth and noisy sets, so held-out rows choose it."""
    from quantile_forest import RandomForestQuantileRegressor
    from sklearn.metrics import mean_pinball_loss

    def grow(leaf: int, rows: int) -> Quantiles:
        # Keeping every row of every leaf can take gigabytes.
        forest = RandomForestQuantileRegressor(
            min_samples_leaf=leaf, max_samples_leaf=10, n_jobs=cores(), random_state=job.seed
        ).fit(_one_hot(x[:rows]), y[:rows])
        return lambda given: forest.predict(_one_hot(given), job.levels, weighted_leaves=True)

    def held_out_loss(leaf: int) -> float:
        cut = _training_rows(x)
        pairs = zip(grow(leaf, cut)(x[cut:]).T, job.levels, strict=True)
        return sum(mean_pinball_loss(y[cut:], own, alpha=level) for own, level in pairs)

    return grow(min(_LEAVES, key=held_out_loss), len(x))


def ngboost(x: pd.DataFrame, y: np.ndarray, job: Job) -> Quantiles:
    from ngboost import NGBRegressor

    # Its default 500 steps of 0.01 stop far short on the larger sets.
    model = NGBRegressor(
        n_estimators=1000,
        learning_rate=0.05,
        early_stopping_rounds=_PATIENCE,
        n_jobs=cores(),
        random_state=job.seed,
        verbose=False,
    ).fit(_one_hot(x), y)

    def quantiles(given: pd.DataFrame) -> np.ndarray:
        normal = model.pred_dist(_one_hot(given), max_iter=model.best_val_loss_itr + 1)
        return np.column_stack([normal.ppf(level) for level in job.levels])

    return quantiles


def treeffuser(x: pd.DataFrame, y: np.ndarray, job: Job) -> Quantiles:
    from treeffuser import Treeffuser

    model = Treeffuser(n_jobs=cores(), seed=job.seed)
    model.fit(x, y)
    return lambda given: np.quantile(model.sample(given, _DRAWS, seed=job.seed), job.levels, 0).T


def _training_rows(x: pd.DataFrame) -> int:
    """The rest validate; the rows are in random order."""
    return len(x) * 9 // 10


def _one_hot(x: pd.DataFrame) -> np.ndarray:
    return pd.get_dummies(x).to_numpy(float)


def _features(conditions: pd.DataFrame, codes: list[str]) -> pd.DataFrame:
    """Dates become a trend and their cycles, and a code is both a number and a category."""
    features = {}
    for name, column in conditions.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            features[f"{name}_day"] = (column - column.min()).dt.days
            features[f"{name}_week"] = column.dt.isocalendar().week.astype(int)
            features[f"{name}_weekday"] = column.dt.weekday
            features[f"{name}_minute"] = column.dt.hour * 60 + column.dt.minute
        elif pd.api.types.is_numeric_dtype(column):
            features[name] = column
        if name in codes or pd.api.types.is_string_dtype(column):
            features[f"{name}_category"] = column.astype("category")
    varying = {name: column for name, column in features.items() if column.nunique() > 1}
    return pd.DataFrame(varying or {"constant": 0.0}, index=conditions.index)


def fit(peer: Callable[..., Quantiles], job: Job) -> Answer:
    both = pd.concat([job.train.drop(columns=job.targets), job.given], ignore_index=True)
    features, seen = _features(both, job.categorical), len(job.train)
    fits = [peer(features[:seen], job.train[name].to_numpy(float), job) for name in job.targets]
    # Sorting mends quantiles that cross, and can only lower the loss.
    return lambda: pd.DataFrame(np.hstack([np.sort(own(features[seen:])) for own in fits]))


if __name__ == "__main__":
    peers = {own.__name__: own for own in (lightgbm, quantile_forest, ngboost, treeffuser)}
    serve(Adapter(functools.partial(fit, peers[sys.argv[1]]), (sys.argv[1],)))
