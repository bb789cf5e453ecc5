"""Input models inside a simulator: arrivals, paths, drift, input uncertainty and adapters."""
