"""From a saved model and a dataset to a gaze table."""
