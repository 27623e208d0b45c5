"""Remove each person's own gaze bias without their labels.

`refine.py` and `stream.py` are the entry points. They make a `RefinementJob`, which runs a
`Refiner` on each person. The paper's method is in `validity.py` (VM), `self_calibration.py` (SC)
and `person_transform.py` (PT), and gazeline's own is in `default_method/`.
`target_rows.py` corrects from rows at known targets, by the fit in `robust_fit.py`.
"""
