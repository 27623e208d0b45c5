"""Cut a dataset into a sample store. An argument is a key under train_on."""

from gazeline.pipeline import run_stage

run_stage("normalize")
