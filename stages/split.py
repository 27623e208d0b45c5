"""Deal people into folds."""

from gazeline.pipeline import run_stage

run_stage("split")
