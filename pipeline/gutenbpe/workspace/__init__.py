"""A workspace: its paths, params and pins, and the hash of the code that builds it."""
