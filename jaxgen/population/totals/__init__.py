"""Populations that meet control totals, from PopulationSim folders or DataFrames."""
