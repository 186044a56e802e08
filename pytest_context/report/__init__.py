"""Renderings of a run's results."""
