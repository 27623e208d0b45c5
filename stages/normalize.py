"""Cut the dataset's eyes into the sample store."""

from gazeline.pipeline import run_stage

run_stage("normalize")
