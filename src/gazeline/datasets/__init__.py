"""This package reads gaze datasets into sample stores, and splits their people into folds."""
