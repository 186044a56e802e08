"""Simulates the providers' prompt caches, from cold.

1. `rules` reads each model's rules from `data/cache_rules.json`.
2. `prefixes` gives each start of a request a key and a size, and `difference` finds where two
   requests part.
3. `simulator` says what each call reads and writes.
"""
