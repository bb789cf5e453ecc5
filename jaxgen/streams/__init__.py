"""Single draws from an input model, as a simulation asks for them."""
