"""jaxgen beside other libraries: `python -m benchmarks.peers --help`."""
