import numpy as np
import pandas as pd
import pytest

import jaxgen

# Two groups of cells that no change of one attribute joins.
COUNTS = {("a", "x"): 6, ("a", "y"): 1, ("b", "y"): 3, ("c", "z"): 10}
TABLE = pd.DataFrame([cell for cell, n in COUNTS.items() for _ in range(n)], columns=["p", "q"])
ONE_CHAIN = {"chains": 1, "burn_in": 20, "thinning": 2}


def shares(rows):
    return rows.value_counts(normalize=True).to_dict()


def test_one_chain_on_raw_counts_covers_its_own_group_of_cells():
    model = jaxgen.fit(TABLE, model="mcmc", config=ONE_CHAIN)
    found = {len(own): own for own in (shares(model.sample(16_000, seed=s)) for s in range(8))}
    assert found[1] == {("c", "z"): 1.0}
    assert found[3] == pytest.approx({("a", "x"): 0.6, ("a", "y"): 0.1, ("b", "y"): 0.3}, abs=0.04)


def test_smoothed_counts_are_the_chains_stationary_distribution():
    model = jaxgen.fit(TABLE, model="mcmc_bayesian", config={**ONE_CHAIN, "pseudocount": 1.0})
    expected = {(p, q): (COUNTS.get((p, q), 0) + 1) / 29 for p in "abc" for q in "xyz"}
    assert shares(model.sample(16_000)) == pytest.approx(expected, abs=0.02)


def test_raw_counts_never_leave_the_sample_even_with_binned_numbers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(0, 90, 600), "income": rng.lognormal(size=600)})
    table["adult"] = table.age >= 18
    rows = jaxgen.fit(table[:300], model="mcmc").sample(4000)
    scores = jaxgen.evaluate(rows, test=table[300:], train=table[:300], bins={"age": 1})
    assert (scores["ssciot"], scores["copies"]) == (0, 1)
    assert np.isnan(scores["ssott"])
    assert len(rows.drop_duplicates()) == 300
