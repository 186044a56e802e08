"""Decides what crossed from each worker to its parent, and whether that was too much.

1. `crossing` measures what reached the parent, and `inherited_history` what came the other way.
2. `worker` holds those figures for one worker.
3. `checks` finds the faults, with `citations` for the sources that a reply names.
4. `run` has the assertions, and `baseline` the figures that are stored.
"""
