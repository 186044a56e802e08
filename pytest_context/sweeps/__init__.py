"""Experiments that run one task at several context lengths."""
