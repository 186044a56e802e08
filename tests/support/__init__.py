"""Scripted stand-ins for a model provider."""
