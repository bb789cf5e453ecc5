"""A population as the input files of a simulator."""
