import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgen
from jaxgen.models import structure

SIZES = (2, 3, 2, 4)


def linked_codes(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, SIZES, (400, 4))
    for child in range(1, 4):
        parents = codes[:, :child] @ rng.integers(0, 2, child)
        codes[:, child] = np.where(rng.random(400) < 0.5, parents % SIZES[child], codes[:, child])
    return codes


def brute_bic(codes, graph, penalty=1.0):
    total = 0.0
    for child, size in enumerate(SIZES):
        parents = np.flatnonzero(graph[:, child])
        for values in itertools.product(*(range(SIZES[parent]) for parent in parents)):
            counts = np.bincount(codes[(codes[:, parents] == values).all(axis=1), child])
            total += sum(n * np.log(n / counts.sum()) for n in counts if n)
            total -= penalty * np.log(len(codes)) / 2 * (size - 1)
    return total


def acyclic(graph):
    return not np.linalg.matrix_power(graph.astype(int), len(graph)).any()


def neighbours(graph):
    for parent, child in itertools.permutations(range(len(graph)), 2):
        changed = graph.copy()
        changed[parent, child] ^= True
        yield changed.copy()
        changed[child, parent] |= graph[parent, child]
        yield changed


@given(st.integers(0, 1000), st.booleans())
def test_hill_climbing_ends_at_a_local_optimum_of_bic(seed, from_full):
    codes = linked_codes(seed)
    counts = structure.Counts(codes, SIZES, np.ones(400))
    graph = structure.hill_climb(counts, np.tril(np.full((4, 4), from_full), -1))
    reached = brute_bic(codes, graph)
    assert acyclic(graph)
    assert structure.total_bic(counts, graph) == pytest.approx(reached)
    assert max(brute_bic(codes, g) for g in neighbours(graph) if acyclic(g)) < reached + 1e-3


@given(st.integers(0, 1000))
def test_the_chow_liu_tree_is_the_likeliest_tree(seed):
    codes = linked_codes(seed)
    graph = structure.chow_liu(structure.Counts(codes, SIZES, np.ones(400)))
    trees = []
    for parents in itertools.product(range(4), repeat=3):
        trees.append(np.zeros((4, 4), bool))
        trees[-1][parents, [1, 2, 3]] = True
    assert graph.sum(axis=0).tolist() == [0, 1, 1, 1]
    best = max(brute_bic(codes, tree, 0) for tree in trees if acyclic(tree))
    assert brute_bic(codes, graph, 0) == pytest.approx(best)


def test_a_collider_is_found_and_sampled_by_weight():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 4000)) < 0.5
    table = pd.DataFrame({"a": a, "b": b, "both": (a & b) ^ (rng.random(4000) < 0.05)})
    weights = np.where(a, 3.0, 1.0)
    model = jaxgen.fit(table.assign(weight=weights), weight="weight", model="bn_hill")
    assert np.argwhere(model.params["adjacency"]).tolist() == [[0, 2], [1, 2]]
    expected = table.assign(share=weights / weights.sum()).groupby(list(table)).share.sum()
    found = model.sample(30_000).value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(found, expected, atol=0.015)


def test_binned_numbers_come_back_as_observed_values_at_their_shares():
    rng = np.random.default_rng(0)
    hours = np.where(rng.random(3000) < 0.4, 0, rng.integers(1, 60, 3000) * 1.5)
    table = pd.DataFrame({"hours": np.where(rng.random(3000) < 0.1, np.nan, hours)})
    table["idle"] = table.hours == 0
    rows = jaxgen.fit(table, model="bn_tree").sample(30_000)
    found, expected = (t.hours.fillna(-1).value_counts(normalize=True) for t in (rows, table))
    np.testing.assert_allclose(found.sort_index(), expected.sort_index(), atol=0.008)
    assert (rows.idle == (rows.hours == 0)).all()
