"""Decides what a report says about each subject.

1. For the run: `overview` has a row for each test, which ends with its `baseline_change`. `spend`
   sums the tests, `findings` tells each failure once, and `brief_curves` shortens the curves.
2. For one test: `outcomes` puts its sections in order. They are `budget` with its `diagnosis`,
   `curves` with their `scores`, and `workers`.
"""
