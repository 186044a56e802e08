"""Token counters, and the split of a context into its four parts."""
