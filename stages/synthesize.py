"""Make synthetic eyes with landmarks."""

from gazeline.pipeline import run_stage

if __name__ == "__main__":  # each rendering process imports this script
    run_stage("synthesize")
