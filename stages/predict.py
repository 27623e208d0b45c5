"""Predict with a fold's network, or with the pretrained one. The argument says which."""

from gazeline.pipeline import run_stage

run_stage("predict")
