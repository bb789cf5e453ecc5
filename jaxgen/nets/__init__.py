"""Networks, input encodings and output heads."""
