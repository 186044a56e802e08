"""From traces and scores to checks and plain data."""
