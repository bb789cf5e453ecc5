"""Default settings of the models and the studies, shipped as `jaxgen.configs`."""
