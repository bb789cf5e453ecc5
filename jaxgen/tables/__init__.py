"""Files, column types and the way from DataFrames to arrays and back. NumPy and pandas, 64-bit."""
