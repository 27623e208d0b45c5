"""Link the installed package to src/gazeline, where DVC watches it."""

from gazeline.pipeline import run_stage

run_stage("link")
