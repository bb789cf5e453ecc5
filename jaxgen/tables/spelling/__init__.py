"""Numbers and dates as people write them: read in a given spelling, and written back in it."""
