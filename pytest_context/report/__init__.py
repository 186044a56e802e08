"""Renders a run's results.

1. `sections/` decides what is said, as an `outline` that belongs to no medium.
2. `terminal`, `markdown` and `html` lay that outline out. `junit` and `matrix` pick single figures.
"""
