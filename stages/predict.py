"""Predict the people whom the given fold's network never saw."""

from gazeline.pipeline import run_stage

run_stage("predict")
