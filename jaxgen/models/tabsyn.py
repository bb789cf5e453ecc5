"""TabSyn (Zhang et al., 2023): diffusion in the latent space of the Transformer VAE."""

from ml_collections import ConfigDict

from jaxgen.layout import Spec
from jaxgen.models import ddpm, embedded
from jaxgen.models.protocol import Model
from jaxgen.nets.anchors import Anchoring


def build(config: ConfigDict, spec: Spec) -> Model:
    bins = config.get("anchor_bins")  # a saved config may lack it
    anchoring = Anchoring(spec.targets, config.embedding.token_size, bins) if bins else None
    return embedded.around(
        lambda latent, _: ddpm.build(config, latent, anchoring), config, spec, anchoring
    )
