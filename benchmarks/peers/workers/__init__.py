"""One module for each family of models. The peers run theirs without jaxgen installed."""
