# Each stage lists its params, then its data, then the code that its outputs depend on.
vars:
  - src: src/gazeline  # in a workspace, a link to the installed package

stages:
  link:  # makes that link where it is missing, so the stages that need nothing else need this
    cmd: python3 stages/link.py
    deps: [stages/link.py]
    outs:
      - work/linked.txt: {cache: false}

  normalize:
    cmd: python3 stages/normalize.py
    params: [normalize]
    deps: ["${normalize.path}", forgotten.txt, work/linked.txt,
           stages/normalize.py, "${src}/pipeline/normalize.py", "${src}/datasets",
           "${src}/faces", "${src}/storage", "${src}/geometry"]
    outs:
      - work/samples/main: {cache: false}  # links to work/shards, which is its cache

  train_on:
    foreach: ${train_on}
    do:
      cmd: python3 stages/normalize.py ${key}
      params: ["train_on.${key}", normalize.patch, normalize.rate_hz]
      deps: ["${item.path}", forgotten.txt, work/samples/main,
             stages/normalize.py, "${src}/pipeline/normalize.py", "${src}/datasets",
             "${src}/faces", "${src}/storage", "${src}/geometry"]
      outs:
        - work/samples/train_on/${key}: {cache: false}

  split:
    cmd: python3 stages/split.py
    params: [split]
    deps: [work/samples/main,
           stages/split.py, "${src}/pipeline/split.py", "${src}/datasets/folds.py",
           "${src}/storage", "${src}/geometry"]
    outs:
      - work/split.json: {cache: false}
      - folds.csv: {cache: false, persist: true}

  synthesize:
    cmd: python3 stages/synthesize.py
    params: [seed, synthesize]
    deps: ["${synthesize.path}", work/linked.txt,
           stages/synthesize.py, "${src}/pipeline/synthesize.py", "${src}/datasets",
           "${src}/storage", "${src}/geometry"]
    outs: [work/synthetic]

  backbone:
    cmd: python3 stages/backbone.py
    params: [model.initial_weights]
    deps: [work/linked.txt,
           stages/backbone.py, "${src}/pipeline/backbone.py", "${src}/models/imagenet.py"]
    outs: [work/backbone.safetensors]

  pretrain:
    cmd: python3 stages/pretrain.py
    params: [seed, compute, model, loss, augment, pretrain]
    deps: [work/synthetic, work/backbone.safetensors,
           stages/pretrain.py, "${src}/training", "${src}/models",
           "${src}/storage/samples/store.py", "${src}/geometry"]
    outs: [work/pretrain]

  train:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/train.py ${item}
      params: [seed, compute, model, loss, augment, train, train_on]
      deps: [work/samples, work/split.json, work/synthetic, work/pretrain,
             stages/train.py, "${src}/training", "${src}/models",
             "${src}/storage/samples/store.py", "${src}/storage/samples/people.py", "${src}/geometry"]
      outs: ["work/train/${item}"]

  train_final:
    cmd: python3 stages/train.py final
    params: [seed, compute, model, loss, augment, train, train_on, split.folds]
    deps: [work/samples, work/synthetic, work/pretrain, work/train,
           stages/train.py, "${src}/training", "${src}/models",
           "${src}/storage/samples/store.py", "${src}/geometry"]
    outs: [work/final]

  predict:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/predict.py ${item}
      params: [compute]
      deps: [work/samples/main, work/split.json, "work/train/${item}",
             stages/predict.py, "${src}/pipeline/predict.py", "${src}/inference/store.py",
             "${src}/models", "${src}/storage", "${src}/geometry"]
      outs: ["work/predict/${item}.parquet"]

  predict_pretrained:
    cmd: python3 stages/predict.py pretrain
    params: [compute]
    deps: [work/samples/main, work/pretrain,
           stages/predict.py, "${src}/pipeline/predict.py", "${src}/inference/store.py",
           "${src}/models", "${src}/storage", "${src}/geometry"]
    outs: [work/predict/pretrain.parquet]

  calibrate:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/calibrate.py ${item}
      params: [calibrate]
      deps: [work/samples/main, work/split.json, "work/predict/${item}.parquet",
             stages/calibrate.py, "${src}/pipeline/calibrate.py", "${src}/refinement",
             "${src}/storage", "${src}/geometry"]
      outs: ["work/calibrate/${item}.parquet"]

  train_pt:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/train_pt.py ${item}
      params: [seed, compute.threads, train_pt]
      deps: [work/samples/main, work/split.json,
             stages/train_pt.py, "${src}/pipeline/train_pt.py", "${src}/refinement",
             "${src}/storage", "${src}/geometry"]
      outs: ["work/train_pt/${item}.safetensors"]

  transform:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/transform.py ${item}
      params: [compute.threads, calibrate, transform]
      deps: [work/samples/main, work/split.json, "work/calibrate/${item}.parquet",
             "work/train_pt/${item}.safetensors",
             stages/transform.py, "${src}/pipeline/transform.py", "${src}/refinement",
             "${src}/storage", "${src}/geometry"]
      outs: ["work/transform/${item}.parquet"]

  ablate:
    foreach: ${ablation}
    do:
      cmd: python3 stages/ablate.py ${key}
      params: ["ablation.${key}", seed, compute, model.initial_weights, model.views,
               model.width, model.decoder_width, loss, augment, pretrain, train, train_on]
      deps: [work/samples, work/split.json, work/synthetic, work/backbone.safetensors,
             "${item.code}", stages/ablate.py, "${src}/pipeline/ablate.py", "${src}/training",
             "${src}/inference/store.py", "${src}/models", "${src}/storage", "${src}/geometry"]
      outs: ["work/ablation/${key}", "work/predict/ablation/${key}.parquet"]

  test_on:
    foreach: ${test_on}
    do:
      cmd: python3 stages/test_on.py ${key}
      params: ["test_on.${key}", normalize.patch, normalize.rate_hz, compute, calibrate, transform]
      deps: ["${item.path}", forgotten.txt, work/samples/main, work/final,
             work/train_pt/0.safetensors,
             stages/test_on.py, "${src}/pipeline/test_on.py", "${src}/pipeline/transform.py",
             "${src}/evaluation", "${src}/inference/store.py", "${src}/refinement",
             "${src}/datasets", "${src}/faces", "${src}/models", "${src}/storage",
             "${src}/geometry"]
      outs:
        - outputs/cross_dataset/${key}.parquet
        - work/predict/test_on/${key}.json
        - work/test_on/${key}: {cache: false}

  evaluate:
    cmd: python3 stages/evaluate.py
    params: [preset, compute, model.name, split, evaluate, ablation, train_on, test_on]
    deps: [work/samples, work/synthetic, work/pretrain, work/train, work/final, work/predict,
           work/transform, stages/evaluate.py, "${src}/pipeline/evaluate.py", "${src}/evaluation",
           "${src}/refinement", "${src}/models", "${src}/storage", "${src}/geometry"]
    outs:
      - outputs/predictions.parquet
      - work/report.html
      - reports/eyes.html: {cache: false}
      - reports/metrics.json: {cache: false}
      - reports/plots: {cache: false, persist: true}

  leaderboard:
    foreach: ${leaderboards}
    do:
      cmd: python3 stages/leaderboard.py ${item}
      params: [compute, calibrate, transform]
      deps: ["${normalize.path}", work/samples/main, work/final, work/train_pt/0.safetensors,
             outputs/predictions.parquet, stages/leaderboard.py, "${src}/pipeline/leaderboard.py",
             "${src}/pipeline/transform.py", "${src}/inference/store.py", "${src}/refinement",
             "${src}/datasets", "${src}/faces", "${src}/models", "${src}/storage",
             "${src}/geometry"]
      outs: ["outputs/leaderboard/${item}"]

  publish:
    cmd: python3 stages/publish.py
    params:
      - params.yaml:  # all of it
    deps: [work/samples, work/split.json, work/synthetic, work/pretrain, work/train, work/final,
           work/predict, work/train_pt/0.safetensors, work/report.html,
           outputs/predictions.parquet, reports/metrics.json, reports/plots,
           stages/publish.py, "${src}"]
    outs:  # file by file, so that DVC never deletes another file in their folder
      - outputs/model/model.safetensors
      - outputs/model/person_transform.safetensors
      - outputs/model/card.json
      - reports/report.html
      - mlruns/published.json: {cache: false}

metrics:
  - reports/metrics.json

plots:
  - Error at each step:
      template: bar_horizontal
      x: error_deg
      y: {reports/plots/steps.csv: step}
  - Error for each person:
      template: scatter
      x: initial
      y: {reports/plots/people.csv: refined}
  - Validation error of each training:
      template: scatter
      x: epoch
      y: {reports/plots/curves.csv: validation_error_deg}
