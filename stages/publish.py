"""Write the final model, and record the run in MLflow."""

from gazeline.pipeline import run_stage

run_stage("publish")
