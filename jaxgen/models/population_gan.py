"""`gan` on whole rows: the same core, under the population settings."""

from jaxgen.models.gan import build

__all__ = ["build"]
