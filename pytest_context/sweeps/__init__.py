"""Runs one task at several context lengths.

1. `sweep` takes the arguments, and `experiment` checks them. `cases` names each case by its
   `case_content`, and `promptfoo` makes a system of a promptfoo provider.
2. `fillers/` lengthens the context of each `trial` with one `document` after another.
   `filler_sizing` says which estimate cuts them to a number of tokens.
3. `runner` runs the trials in a `pool`, and `scorers/` grades the answers.
4. `search` chooses further lengths. `shrink` cuts a failing context down, and sets it against its
   `shrink_control`.

`forecast/` says what the trials of a live run would spend.
"""
