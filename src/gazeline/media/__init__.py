"""Images, video and camera files, for datasets and prediction alike."""
