"""`tabsyn`: score-based diffusion in the latent space of the Transformer VAE."""

from ml_collections import ConfigDict

from jaxgen.configs import deep

QUICK = {
    **deep.QUICK_EMBEDDING,
    "widths": (64, 64),
    "batch_size": 128,
    "epochs": 50,
    "diffusion_steps": 12,
    "learning_rate": 1e-2,
}
AUTHORS = {
    **deep.AUTHORS_TRAINING,
    **deep.AUTHORS_EMBEDDING,
    "anchor_bins": 0,
    "widths": (500, 1000, 1000, 500),
    "diffusion_steps": 50,
    "epochs": 10_000,
    "patience": 500,
    "learning_rate": 1e-3,
}


def get_config() -> ConfigDict:
    protocol = deep.population_config(
        learning_rate=1e-2, cosine_decay=True, epochs=60, patience=30, max_steps=256
    )
    config = deep.embedded(protocol)
    config.condition_widths = ()  # a population has no conditions
    config.anchor_bins = 64  # of each number, in the denoiser; 0 for the authors' plain network
    config.widths = (128, 128)
    config.activation = "silu"
    config.frequencies = 8  # of the sinusoidal embedding of the noise level
    config.sigma_data = 0.5
    config.process = "edm"
    config.diffusion_steps = 20
    config.tabulate = False
    config.averaging = 0.0  # decay of a moving average of the weights
    return config
