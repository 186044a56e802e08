"""Decides what a sweep's scores show.

1. `point` holds the trials at one length, `curve` the points, and `design` how they were made.
2. `elbow` finds where quality falls, and `regression` whether two sets of scores differ. Both use
   `statistics`.
3. `score_checks` and `token_checks` judge one curve, `baseline` judges it against the stored one,
   and `comparison` against another, in the words of `comparison_text`.
"""
