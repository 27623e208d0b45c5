"""Train HybridGazeNet. The argument is a fold's number, or final."""

from gazeline.pipeline import run_stage

run_stage("train")
