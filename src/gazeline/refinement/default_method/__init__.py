"""The default method corrects a person only as far as other people show that it should.

`person_stats.py` describes each person, `fitting.py` fits a `Reference` on those descriptions,
`selection.py` chooses whose they are, and `correction.py` corrects a person by the reference.
"""
