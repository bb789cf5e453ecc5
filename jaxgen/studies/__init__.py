"""The two published studies: their data, one runner, and their tables and figures."""

# Each name is a config in `jaxgen.configs`, with the module that plans its cells.
STUDIES = {
    "input_models": "input_models",
    "input_models_quick": "input_models",
    "populations": "populations",
    "populations_quick": "populations",
    "populations_authors": "populations",
}
