"""The stages' functions, called in order without DVC."""

from gazeline.pipeline import calibrate, normalize, predict, split, synthesize, train_pt, transform
from gazeline.training.jobs import train


def run_folds(params, *folds):
    for stage in (normalize, split, synthesize):
        stage.run(params)
    for key in params.train_on:
        normalize.run(params, key)
    train("pretrain", params)
    predict.run(params, "pretrain")
    for fold in folds:
        train(fold, params)
        for stage in (predict, calibrate, train_pt, transform):
            stage.run(params, fold)
