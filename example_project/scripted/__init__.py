"""Magallanes at its real size, with no model: a generated archive, and scripts of its steps.

A script shows what a sequence of steps costs. It never shows how well a model would answer.
"""
