"""The table of model names. A model is a module with `build` and a config with `get_config`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jaxgen.errors import InputError, unknown


class Recipe(NamedTuple):
    module: str  # in jaxgen.models
    config: str  # in jaxgen.configs


class Registered:
    """A user's own model. Each registration is a new one, even of the same functions."""

    def __init__(
        self, build: Callable[..., Any], get_config: Callable[[], Any], quick: dict[str, Any]
    ) -> None:
        self.build, self.get_config, self.quick = build, get_config, quick


class Entry(NamedTuple):
    summary: str
    inputs: Recipe | Registered | None = None  # with a target
    population: Recipe | Registered | None = None  # without one
    holds_rows: bool = False  # whether its saved form contains training rows


def _own(name: str) -> Recipe:
    return Recipe(name, name)


# fmt: off
ENTRIES = {
    "mixture": Entry("default input model: networks with a mixture-of-logistics head", Recipe("mixture.model", "mixture")),
    "masked": Entry("default population model: an any-order autoregressive network", _own("masked"), _own("masked")),
    "vae": Entry("variational autoencoder", _own("vae"), Recipe("vae", "population_vae")),
    "gan": Entry("generative adversarial network", _own("gan"), Recipe("gan", "population_gan")),
    "wgan": Entry("Wasserstein GAN with weight clipping", Recipe("gan", "wgan")),
    "wgan_gp": Entry("Wasserstein GAN with a gradient penalty", Recipe("gan", "wgan_gp")),
    "realnvp": Entry("conditional normalising flow with an exact density", _own("realnvp")),
    "ddpm": Entry("denoising diffusion model", _own("ddpm")),
    "nnkde": Entry("kernel density over the nearest training rows", _own("nnkde"), holds_rows=True),
    "empirical": Entry("resamples the targets and ignores the conditions", _own("empirical"), holds_rows=True),
    "quantile_regression": Entry("linear quantile regression", _own("quantile_regression")),
    "parametric": Entry("the best fit among classic distribution families", _own("parametric")),
    "vae_embedded": Entry("VAE in a Transformer VAE's latent space", None, _own("vae_embedded")),
    "gan_embedded": Entry("GAN in a Transformer VAE's latent space", None, _own("gan_embedded")),
    "tabsyn": Entry("score-based diffusion in a Transformer VAE's latent space", None, _own("tabsyn")),
    "mcmc": Entry("Gibbs sampler on raw counts", None, _own("mcmc"), holds_rows=True),
    "mcmc_bayesian": Entry("Gibbs sampler on smoothed counts", None, Recipe("mcmc", "mcmc_bayesian"), holds_rows=True),
    "bn_tree": Entry("Bayesian network: Chow-Liu tree", None, Recipe("bayesian_network", "bn_tree")),
    "bn_hill": Entry("Bayesian network: hill climbing on BIC", None, Recipe("bayesian_network", "bn_hill")),
    "clone": Entry("copies training rows by their weights", None, _own("clone"), holds_rows=True),
}
# fmt: on

BUILT_IN = frozenset(ENTRIES)
MODELS = {name: entry.summary for name, entry in ENTRIES.items()}


def default_model(has_target: bool) -> str:
    return "mixture" if has_target else "masked"


def recipe(name: str, has_target: bool) -> Recipe | Registered:
    if name not in ENTRIES:
        raise unknown("model", name, ENTRIES)
    found = ENTRIES[name].inputs if has_target else ENTRIES[name].population
    if found is None:
        problem = "models whole rows and takes no target" if has_target else "needs a target"
        raise InputError(f"Model {name!r} {problem}; {default_model(has_target)!r} does this job.")
    return found
