"""Scores of gaze tables, and the report that shows them."""
