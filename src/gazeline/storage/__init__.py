"""What gazeline keeps on disk: sample stores, gaze tables and typed params."""
