"""Score the ablation's models on another dataset. The argument is its key under test_on."""

from gazeline.pipeline import run_stage

run_stage("ablate_on")
