"""The population study's tables and charts, beside the slides' figures."""

import pandas as pd

from jaxgen.configs.populations import DEEP, EXTRA, PROBABILISTIC
from jaxgen.studies import claims, figures, published
from jaxgen.studies.claims import Claim, lower
from jaxgen.studies.report import Report, Table

SCENARIOS = ("survey", "census")
ENCODINGS = ("categorical", "mixed", "continuous")

_SETTING = ["data", "scenario"]
_LABELS = {
    "scenario": SCENARIOS,
    "model": (*DEEP, *PROBABILISTIC, *EXTRA, "held_out"),
    "encoding": (*ENCODINGS, "own"),
}
_CRITERIA = ["srmse3", "ssciot", "ssott"]
_ORDERS = [f"srmse{order}{kind}" for order in (1, 2, 3) for kind in ("", "_pooled")]
_SLIDES_MODELS, _NETWORKS = (*DEEP, *PROBABILISTIC), ("bn_hill", "bn_tree")
_RIVALS = tuple(name for name in DEEP if name != "tabsyn")

# fmt: off
CLAIMS = [
    lower("Diffusion has the lowest SRMSE3 of the deep models.", "srmse3", ["tabsyn"], _RIVALS),
    lower("Diffusion has the lowest SSCIOT of the deep models.", "ssciot", ["tabsyn"], _RIVALS),
    lower("Diffusion's SRMSE3 is within 10% of the best probabilistic model's, or lower.",
          "srmse3", ["tabsyn"], PROBABILISTIC, 1.1),
    lower("On the survey, diffusion is best with only age continuous.",
          "survey encodings", ["mixed"], ["categorical", "continuous"]),
    lower("On the census, diffusion is best with all numbers continuous.",
          "census encodings", ["continuous"], ["categorical", "mixed"]),
    lower("The embedding lowers the VAE's SRMSE3.", "srmse3", ["vae_embedded"], ["vae"]),
    lower("Both Bayesian networks have a lower SRMSE3 than both Gibbs samplers.",
          "srmse3", _NETWORKS, ["mcmc", "mcmc_bayesian"]),
    lower("Hill climbing has a lower SRMSE3 than the tree.", "srmse3", ["bn_hill"], ["bn_tree"]),
    Claim("Frequentist MCMC makes no impossible pair, and Bayesian MCMC makes one in most rows.",
          "ssciot", ["mcmc", "mcmc_bayesian"], lambda t: (t.mcmc == 0) & (t.mcmc_bayesian > 0.5)),
    lower("Diffusion takes over ten times as long as the networks.",
          "seconds", _NETWORKS, ["tabsyn"], 0.1),
]
# fmt: on

_INTRODUCTION = (
    "Means over {replications} seeds; lower is better, except that `copies` should be near that of "
    "`held_out`, which is one half of the test rows scored against the other. NC: no generated row "
    "was new. Columns marked `slides` are from Darsel, Côme and Oukhellou (2025), on the "
    "Île-de-France census: unless that is your data too, compare orderings and not values."
)
_BEST = "A deep model is shown in its encoding of the lowest SRMSE3 on the test rows."


def report(results: pd.DataFrame) -> Report:
    means = _means(results)
    best = _best_encodings(means)
    slides = published.POPULATIONS.reset_index().assign(data="slides")
    deep = best[best.model.isin(DEEP)]
    finalists = best.drop(deep.index.difference(deep.groupby(_SETTING).srmse3.idxmin()))
    scores = ["srmse3", "srmse3_sd", "ssciot", "ssott", "copies"]
    tables = [
        claims.verdicts(CLAIMS, _views(means), _views(slides)),
        Table(
            "encodings",
            "Deep models by encoding",
            _beside(means[~means.model.isin(PROBABILISTIC)], scores, _CRITERIA),
            "`mixed` has only the chosen columns, such as age, continuous.",
        ),
        Table(
            "probabilistic",
            "The best deep model against the probabilistic ones",
            _beside(finalists, scores, _CRITERIA),
            _BEST,
        ),
        *_orders(best),
        Table(
            "times",
            "Seconds to train and to sample",
            _beside(best[best.model != "held_out"], ["fit_seconds", "sample_seconds"], ["seconds"]),
            "For one seed, with its share of compilation and all of its embedding's training. "
            "The slides' totals are from other hardware.",
        ),
    ]
    introduction = _INTRODUCTION.format(replications=results.replication.max() + 1)
    return Report(introduction, tables, _charts(means, finalists))


def _means(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell, in the order of the tables."""
    scores = [*_ORDERS, "ssciot", "ssott", "copies", "fit_seconds", "sample_seconds"]
    labels = ["data", *_LABELS]
    cells = results.reindex(columns=labels + scores).groupby(labels)
    means = cells.mean().assign(srmse3_sd=cells.srmse3.std()).reset_index()
    means["seconds"] = means.fit_seconds + means.sample_seconds

    def place(column: pd.Series) -> pd.Series:
        return column.map(_LABELS[column.name].index) if column.name in _LABELS else column

    return means.sort_values(labels, key=place, ignore_index=True)


def _best_encodings(means: pd.DataFrame) -> pd.DataFrame:
    return means.loc[sorted(means.groupby([*_SETTING, "model"]).srmse3.idxmin())]


def _views(means: pd.DataFrame) -> dict[str, pd.DataFrame]:
    best, diffusion = _best_encodings(means), means[means.model == "tabsyn"]
    views = {
        score: best.pivot(index=_SETTING, columns="model", values=score)
        for score in ("srmse3", "ssciot", "seconds")
    }
    for scenario, own in diffusion.groupby("scenario"):
        views[f"{scenario} encodings"] = own.pivot(
            index="data", columns="encoding", values="srmse3"
        )
    return views


def _beside(means: pd.DataFrame, ours: list[str], theirs: list[str]) -> pd.DataFrame:
    slides = published.POPULATIONS[theirs].add_prefix("slides ")
    labels = ["data", *_LABELS]
    return means[labels + ours].join(slides, on=list(_LABELS)).set_index(labels)


def _orders(best: pd.DataFrame) -> list[Table]:
    """SRMSE of orders 1 to 3, as a mean over tables and pooled, and the ranks that each gives."""
    ours = best.set_index([*_SETTING, "model"])[_ORDERS]
    slides = published.ORDERS[_ORDERS]
    slides = slides[slides.index.isin(ours.index.droplevel("data"))]
    both = pd.concat([ours, pd.concat({"slides": slides}, names=["data"])])
    ranked = both[both.index.isin(_SLIDES_MODELS, level="model")]
    ranks = ranked.groupby(level=_SETTING, sort=False).rank(method="min")
    note = "1 is best, among the slides' models that were run."
    return [
        Table("orders", "SRMSE of orders 1 to 3, mean against pooled", both, _BEST),
        Table("ranks", "Ranks under each SRMSE", ranks, note),
    ]


def _charts(means: pd.DataFrame, finalists: pd.DataFrame) -> dict[str, figures.Figure]:
    charts = {}
    for data, own in means.groupby("data"):
        if own.model.isin(DEEP).any():
            rows = own[~own.model.isin(PROBABILISTIC)]
            title = f"Deep models by encoding, {data}"
            charts[f"{data}_encodings"] = figures.bars(rows, _CRITERIA, title)
            charts[f"{data}_two_criteria"] = figures.two_criteria(rows, f"Two criteria, {data}")
        rows = finalists[finalists.data == data]
        title = f"The best deep model against the probabilistic ones, {data}"
        charts[f"{data}_probabilistic"] = figures.bars(rows, [*_CRITERIA, "copies"], title)
        timed = _best_encodings(own).dropna(subset="seconds")
        if len(timed):
            charts[f"{data}_times"] = figures.bars(timed, ["seconds"], f"Time, {data}")
    return charts
