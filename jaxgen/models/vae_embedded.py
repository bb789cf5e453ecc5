"""The VAE, in the latent space of the Transformer VAE."""

from ml_collections import ConfigDict

from jaxgen.layout import Spec
from jaxgen.models import embedded, vae
from jaxgen.models.protocol import Model


def build(config: ConfigDict, spec: Spec) -> Model:
    return embedded.around(lambda latent, _: vae.build(config, latent), config, spec)
