"""gazeline's default method is the random-effects model of docs/method.md.

`history.py` counts fixations. `person_stats.py`, `fitting.py` and `selection.py` estimate the
model's variances, which a `Reference` holds. `correction.py` removes the expected bias.
"""
