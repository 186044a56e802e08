"""Renders a run's results.

1. `sections/` decides what is said, as an `outline` that belongs to no medium. `numbers` writes its
   figures.
2. `terminal` lays that outline out with `terminal_table` and `terminal_layout`, `markdown` with
   `markdown_syntax`, and `html` with `page/`.

`junit` and `matrix` pick single figures. `plan` is what `--context-plan` prints.
"""
