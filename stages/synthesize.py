"""Make synthetic eyes with landmarks."""

from gazeline.pipeline import run_stage

run_stage("synthesize")
