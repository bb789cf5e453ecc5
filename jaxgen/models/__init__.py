"""The model protocol, the table of names, and a file for each model."""
