"""Populations that meet control totals, from PopulationSim folders or DataFrames."""

MISSED = 0.999  # less than a whole household or person off is as near as a count can get
