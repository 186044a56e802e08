"""Turns traces and scores into checks and plain data. It calls no model and renders nothing.

`budget/` judges one trace. `workers/` and `curves/` build on it, and not on each other.
"""
