"""Pack the pretrained network as a model of its own. The argument is its key under ship."""

from gazeline.pipeline import run_stage

run_stage("ship")
