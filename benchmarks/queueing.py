"""A SimPy post office whose true service times are known: how far off are the waits under a fit?

python benchmarks/queueing.py --rows 4000 --fits 3 --days 100
"""

import functools
from collections.abc import Callable, Generator

import numpy as np
import pandas as pd
import simpy
from absl import app, flags
from scipy import special

import jaxgen
from jaxgen.fitted.input_model import InputModel
from jaxgen.simulation.distributions import chosen_families
from jaxgen.streams.sources import seed_path, uniforms

_ROWS = flags.DEFINE_integer("rows", 4000, "observed customers in each data set")
_FITS = flags.DEFINE_integer("fits", 3, "data sets")
_DAYS = flags.DEFINE_integer("days", 100, "simulated days for each figure")

Draw = Callable[..., float]


def customers(day: int) -> list[tuple[float, str, int]]:
    """Arrival minute, kind and parcels over eight hours. Businesses come late in the day."""
    rng = np.random.default_rng(day)
    minutes = np.sort(rng.uniform(0, 480, rng.poisson(240)))
    business = rng.random(len(minutes)) < np.where(minutes > 360, 0.6, 0.15)
    parcels = np.minimum(1 + rng.poisson(np.where(business, 3.0, 0.5)), 8)
    kinds = np.where(business, "business", "private")
    return list(zip(minutes.tolist(), kinds.tolist(), parcels.tolist(), strict=True))


@functools.cache
def true_cdf(kind: str, parcels: int) -> tuple[np.ndarray, np.ndarray]:
    """A quick mode, and a slow one for those who need customs forms."""
    minutes = np.geomspace(0.2, 40, 4000)
    quick, slow = (
        special.ndtr(np.log(minutes / median) / 0.2)
        for median in (0.8 + 0.25 * parcels, 6 + 0.5 * parcels)
    )
    forms = 0.4 if kind == "business" else 0.1
    return (1 - forms) * quick + forms * slow, minutes


def true_stream(day: int) -> Draw:
    """It inverts the uniforms that a model's stream does, so that errors are not lost in noise."""
    levels = iter(uniforms(seed_path(["minutes"], 0, day), 0, 1024))
    return lambda kind, parcels: float(np.interp(next(levels), *true_cdf(kind, parcels)))


def observe(rows: int, seed: int) -> pd.DataFrame:
    seen, day = [], 1_000_000 * (seed + 1)
    while len(seen) < rows:
        draw = true_stream(day := day + 1)
        seen += [(kind, n, round(draw(kind, n), 2)) for _, kind, n in customers(day)]
    return pd.DataFrame(seen[:rows], columns=["kind", "parcels", "minutes"])


def waits(day: int, service: Draw, few_parcels_first: bool = False) -> list[float]:
    env, waited = simpy.Environment(), []
    clerks = simpy.PriorityResource(env, capacity=2)

    def customer(arrival: float, kind: str, parcels: int) -> Generator:
        yield env.timeout(arrival)
        minutes = service(kind=kind, parcels=parcels)  # on arrival: the same in both designs
        with clerks.request(priority=parcels if few_parcels_first else 0) as turn:
            yield turn
            waited.append(env.now - arrival)
            yield env.timeout(minutes)

    for one in customers(day):
        env.process(customer(*one))
    env.run()
    return waited


def figures(stream_of_day: Callable[[int], Draw]) -> np.ndarray:
    waited = np.concatenate([waits(day, stream_of_day(day)) for day in range(_DAYS.value)])
    return np.array([waited.mean(), np.quantile(waited, 0.95)])


def streams_of(model: InputModel) -> Callable[[int], Draw]:
    return lambda day: model.stream(substream=day)


def by_kind(table: pd.DataFrame) -> Callable[[int], Draw]:
    """A stronger baseline: the best family for each kind of customer, on the same uniforms."""
    models = {
        kind: jaxgen.fit(own[["minutes"]], target="minutes", model="parametric")
        for kind, own in table.groupby("kind")
    }

    def stream_of_day(day: int) -> Draw:
        draws = {kind: model.stream(substream=day) for kind, model in models.items()}
        return lambda kind, parcels: {name: draw() for name, draw in draws.items()}[kind]

    return stream_of_day


def compare_designs(stream_of_day: Callable[[int], Draw], days: int = 40) -> None:
    print(
        f"\n| {days} days of each design | minutes saved by serving few parcels first |\n|---|---|"
    )
    plain = [np.mean(waits(day, stream_of_day(day))) for day in range(days)]
    for label, customers_from, draws_from in [
        ("independent runs", days, days),
        ("the same customers, independent service times", 0, days),
        ("common random numbers", 0, 0),
    ]:
        saved = plain - np.array(
            [
                np.mean(waits(customers_from + day, stream_of_day(draws_from + day), True))
                for day in range(days)
            ]
        )
        print(f"| {label} | {saved.mean():.2f} ± {2.02 * saved.std(ddof=1) / days**0.5:.2f} |")


def main(_: list[str]) -> None:
    truth, found, families = figures(true_stream), [], set()
    for seed in range(_FITS.value):
        table = observe(_ROWS.value, seed)
        ours = jaxgen.fit(table, target="minutes")
        classic = jaxgen.fit(table, target="minutes", model="parametric")
        families.add(chosen_families(classic)["minutes"].partition("(")[0])
        found.append(
            [figures(own) for own in (streams_of(ours), streams_of(classic), by_kind(table))]
        )
    print("| service times | mean wait | its mean error | 95th percentile | its mean error |")
    print(f"|---|---|---|---|---|\n| true | {truth[0]:.2f} | | {truth[1]:.2f} | |")
    names = ["mixture", f"parametric ({', '.join(sorted(families))})", "parametric for each kind"]
    for name, own in zip(names, np.swapaxes(found, 0, 1), strict=True):
        (mean, tail), errors = own.mean(axis=0), np.abs(own - truth).mean(axis=0)
        print(f"| {name} | {mean:.2f} | {errors[0]:.2f} | {tail:.2f} | {errors[1]:.2f} |")
    compare_designs(streams_of(ours))


if __name__ == "__main__":
    app.run(main)
