"""This package reads images, video and camera files, for datasets and prediction alike."""
