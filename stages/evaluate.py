"""Score the predictions, and write the plots and the report."""

from gazeline.pipeline import run_stage

run_stage("evaluate")
