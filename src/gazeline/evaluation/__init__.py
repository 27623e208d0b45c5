"""Score gaze tables, and write the reports that show the scores."""
