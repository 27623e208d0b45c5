"""Fetch the weights that the backbone starts from, if it starts from any."""

from gazeline.pipeline import run_stage

run_stage("backbone")
