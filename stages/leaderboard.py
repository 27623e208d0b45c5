"""Write a leaderboard's files. The argument is the dataset's name."""

from gazeline.pipeline import run_stage

run_stage("leaderboard")
