"""Train one more model on every fold. The argument is its key under ablation."""

from gazeline.pipeline import run_stage

run_stage("ablate")
