"""What gazeline keeps on disk: params, a workspace's layout, sample stores and gaze tables."""
