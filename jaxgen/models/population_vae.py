"""`vae` on whole rows: the same core, under the population settings."""

from jaxgen.models.vae import build

__all__ = ["build"]
