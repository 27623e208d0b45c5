"""Pretrain HybridGazeNet on synthetic eyes."""

from gazeline.pipeline import run_stage

run_stage("pretrain")
