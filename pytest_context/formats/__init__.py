"""Readers that turn requests, replies and saved transcripts into exchanges."""
