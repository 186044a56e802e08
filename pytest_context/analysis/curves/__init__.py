"""Decides what a sweep's scores show.

1. `point` holds the trials at one length, `curve` the points, and `design` how they were made.
2. `elbow` finds where quality falls, and `regression` whether two sets of scores differ. Both use
   `statistics`, and `regression` uses `shuffles`. `case_falls` names the cases behind a fall.
3. `score_checks` and `token_checks` judge one curve.
4. `baseline` judges it against the stored one: `stored_cases` finds the cases that they share,
   `score_change` judges the scores, and `token_baseline` the `token_figures`.
5. `comparison` judges it against another, in the words of `comparison_text`. `comparability` says
   whether that can be done.
6. `failure` says why a trial scored badly, from its `trial_calls` and the `evidence` that they
   held. `worst_trial` shows it.
7. `reach` says whether the filler reached the system at all.
8. `curve_data` describes a curve for the reports, and `trial_data` its trials for the HTML page.
"""
