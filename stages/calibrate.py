"""Run the Validity Module and Self-Calibration on the given fold."""

from gazeline.pipeline import run_stage

run_stage("calibrate")
