"""Runs one task at several context lengths.

1. `sweep` takes the arguments, and `experiment` checks them. `cases` names each case by its
   `case_content`.
2. `fillers/` lengthens the context of each `trial`.
3. `runner` runs the trials in a `pool`, and `scorers/` grades the answers.
4. `search` chooses further lengths, and `shrink` cuts a failing context down.
"""
