"""Observation, recording and replay of an unmodified agent's model calls."""
