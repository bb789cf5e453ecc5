"""The input study's Tables 2 to 8 and Figures 1 to 6, and how they compare with the paper's."""

import pandas as pd

from jaxgen.configs.input_models import DEEP
from jaxgen.studies import claims, figures, published
from jaxgen.studies.claims import lower
from jaxgen.studies.input_data import REAL, SYNTHETIC
from jaxgen.studies.report import Report, Table, in_order

_QR = "quantile_regression"
_GANS, _LIKELIHOODS = ("gan", "wgan", "wgan_gp"), ("vae", "realnvp", "ddpm")
_SCORES = {  # title, the columns, and the paper's table
    "wasserstein": ("Wasserstein distance", (*DEEP, "nnkde", "empirical"), published.WASSERSTEIN),
    "quantile_loss": ("quantile loss", (*DEEP, _QR, "nnkde"), published.QUANTILE_LOSS),
}
_GROUPS = {"linear": ("linear",), "nonlinear": ("nonlinear",), "real": REAL}

# fmt: off
CLAIMS = [
    lower("Linear data: VAE, Real NVP and DDPM come within 5% of quantile regression's loss.",
          "linear quantile_loss", _LIKELIHOODS, [_QR], 1.05),
    lower("Nonlinear data: VAE, Real NVP and DDPM beat quantile regression and NNKDE.",
          "nonlinear quantile_loss", _LIKELIHOODS, [_QR, "nnkde"]),
    lower("Nonlinear data: DDPM has the lowest quantile loss of the six.",
          "nonlinear quantile_loss", ["ddpm"], ["vae", "realnvp", *_GANS]),
    lower("Nonlinear data: Real NVP trails VAE and DDPM.",
          "nonlinear quantile_loss", ["vae", "ddpm"], ["realnvp"]),
    lower("Synthetic data: VAE, Real NVP and DDPM have lower quantile losses than all three GANs.",
          "synthetic quantile_loss", _LIKELIHOODS, _GANS),
    lower("Synthetic data: GAN and WGAN have the largest Wasserstein distances of the six.",
          "synthetic wasserstein", [*_LIKELIHOODS, "wgan_gp"], ["gan", "wgan"]),
    lower("Synthetic data: the gradient penalty gives the GAN of the lowest quantile loss.",
          "synthetic quantile_loss", ["wgan_gp"], ["gan", "wgan"]),
    lower("The GANs' quantile losses vary more between replications than VAE's and DDPM's.",
          "spread", ["vae", "ddpm"], _GANS),
    lower("Walmart: VAE and DDPM have the lowest quantile losses.",
          "walmart quantile_loss", ["vae", "ddpm"], ["realnvp", *_GANS, _QR, "nnkde"]),
    lower("Walmart: WGAN and WGAN-GP have smaller Wasserstein distances than GAN.",
          "walmart wasserstein", ["wgan", "wgan_gp"], ["gan"]),
]
# fmt: on

_INTRODUCTION = (
    "Means over {replications} replications; lower is better. Rows marked `paper` are from Miao, "
    "Huang and Hu (2025), whose absolute values are on scales that they do not state: compare "
    "ratios and ranks. `oracle` is the true distribution. Conditions are plain standardised "
    "numbers, Walmart's Store and Date among them, except for the models with their own rich "
    "encoding: {rich}."
)


def report(results: pd.DataFrame) -> Report:
    ours = {score: _by_setting(results, score, "mean") for score in _SCORES}
    papers = {score: table for score, (_, _, table) in _SCORES.items()}
    views = _views(ours) | {"spread": _by_setting(results, "quantile_loss", "std")}
    tables, charts = [claims.verdicts(CLAIMS, views, _views(papers)), _sizes(results)], {}
    pages = [(group, score) for group in _GROUPS for score in _SCORES]
    for number, (group, score) in enumerate(pages, start=1):
        title, models, _ = _SCORES[score]
        shown, title = (*models, "mixture", "oracle"), f"{title}, {group} data"
        means = in_order(_of(ours[score], _GROUPS[group]), shown).dropna(axis=1, how="all")
        if not means.empty:
            rows = _beside(means, papers[score])
            tables.append(Table(f"table{number + 2}", f"Table {number + 2}: {title}", rows))
            own = results[results.data.isin(_GROUPS[group])]
            chart = figures.boxplots(own, score, list(means), f"Figure {number}: {title}")
            charts[f"figure{number}_{group}_{score}"] = chart
    rich = ", ".join(results.model[results.encoding == "rich"].unique()) or "none"
    introduction = _INTRODUCTION.format(replications=results.replication.max() + 1, rich=rich)
    return Report(introduction, tables + _comparisons(ours), charts)


def _by_setting(results: pd.DataFrame, score: str, statistic: str) -> pd.DataFrame:
    return results.groupby(["data", "d", "model"])[score].agg(statistic).unstack()


def _of(table: pd.DataFrame, datasets: tuple[str, ...]) -> pd.DataFrame:
    return table[table.index.isin(datasets, level="data")]


def _views(means: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    groups = {"synthetic": SYNTHETIC} | {name: (name,) for name in (*SYNTHETIC, "walmart")}
    return {
        f"{group} {score}": _of(table, datasets)
        for group, datasets in groups.items()
        for score, table in means.items()
    }


def _beside(ours: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Each of our rows, followed by the paper's for the same setting."""
    paper = paper[paper.index.isin(ours.index)].reindex(columns=ours.columns)
    both = pd.concat({"ours": ours, "paper": paper}, names=["source"])
    return both.reorder_levels([*ours.index.names, "source"]).sort_index().dropna(how="all")


def _sizes(results: pd.DataFrame) -> Table:
    own = results[results.data.isin(SYNTHETIC) & results.model.isin(DEEP)]
    rows = pd.DataFrame()
    if len(own):
        counts = own.groupby(["d", "model"]).parameters.first().unstack()
        rows = _beside(in_order(counts, DEEP), published.PARAMETERS)
    return Table("table2", "Table 2: parameters", rows, "Encoders and critics are counted.")


def _comparisons(ours: dict[str, pd.DataFrame]) -> list[Table]:
    tables = []
    losses = in_order(ours["quantile_loss"], (*DEEP, _QR, "nnkde", "mixture", "oracle"))
    if _QR in losses:
        both = _beside(losses, published.QUANTILE_LOSS)
        ratios = both.drop(columns=_QR).div(both[_QR], axis=0).dropna(how="all")
        tables.append(Table("ratios", "Quantile loss over quantile regression's", ratios))
    for score, (title, models, paper) in _SCORES.items():
        ranks = _beside(in_order(ours[score], models), paper).rank(axis=1, method="min")
        note = "1 is best, among the paper's models that were run."
        tables.append(Table(f"ranks_{score}", f"Ranks by {title}", ranks, note))
    return tables
