"""The built-in token counters, one in each file. `hook` chooses among them by name."""
