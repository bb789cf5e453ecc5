import jax
import numpy as np
import pytest
from scipy import special, stats

from jaxgen.layout import FieldSpec, Rows
from jaxgen.nets.anchors import AnchoredDenoiser, Anchoring
from jaxgen.nets.coding import MAX_WIDTH

FIELDS = (FieldSpec("nominal", 4), FieldSpec("continuous", 2, True))
ANCHORING = Anchoring(FIELDS, token_size=2, bins=2)


@pytest.fixture(scope="module")
def survey():
    """Code 3 of the first field is unused. The second is below 0, above it, or missing."""
    rng = np.random.default_rng(0)
    anchor = rng.integers(0, 3, (300, 2))
    rows = Rows(np.c_[anchor[:, 0], anchor[:, 1] == 2], np.c_[np.zeros(300), anchor[:, 1] - 0.5])
    tokens = anchor[:, None] * np.c_[[1.0, -0.5]] + rng.normal(0, 0.2, (300, 2, 2))
    weights = rng.uniform(0.5, 2, 300)
    return anchor, tokens, weights, ANCHORING.fit(rows, tokens.reshape(300, 4), weights)


@pytest.mark.parametrize("sigma", [0.01, 0.4, 80.0])
def test_without_its_network_it_is_each_mixtures_posterior_mean(survey, sigma):
    anchor, tokens, weights, anchors = survey
    noisy = tokens[:20] + sigma * np.random.default_rng(1).normal(size=(20, 2, 2))
    expected = np.zeros_like(noisy)
    for field in range(2):
        x, logits, estimates = noisy[..., field], [], []
        for held in (anchor[:, field] == code for code in range(3)):
            own = tokens[held, :, field]
            mean = np.average(own, 0, weights[held])
            variance = np.average((own - mean) ** 2, 0, weights[held]).mean() + 1e-4
            density = stats.norm(mean, np.sqrt(variance + sigma**2)).logpdf(x).sum(axis=1)
            logits.append(np.log(weights[held].sum()) + density)
            estimates.append(mean + variance / (variance + sigma**2) * (x - mean))
        expected[..., field] = np.einsum("an,ant->nt", special.softmax(logits, 0), estimates)

    net = AnchoredDenoiser(4, (8,), (), 2, jax.nn.silu, 0.5, ANCHORING)
    inputs = anchors, noisy.reshape(20, 4), np.full((20, 1), sigma)
    shapes = jax.eval_shape(net.init, jax.random.key(0), *inputs)
    found = jax.jit(net.apply)(jax.tree.map(lambda leaf: np.zeros(leaf.shape), shapes), *inputs)
    np.testing.assert_allclose(found, expected.reshape(20, 4), atol=1e-3)


@pytest.mark.parametrize("codes", [2, MAX_WIDTH - 300])
def test_the_bins_shrink_so_that_any_table_the_embedding_takes_has_anchors(codes):
    fields = [FieldSpec("nominal", codes), *[FieldSpec("continuous", 1)] * 300]
    assert Anchoring(fields, 4, 64).coding.width <= min(codes + 1024, MAX_WIDTH)
