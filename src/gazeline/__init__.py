"""Train eye-gaze estimators and correct their per-person error."""

__version__ = "0.1.0"
