"""Train the given fold's person transform."""

from gazeline.pipeline import run_stage

run_stage("train_pt")
