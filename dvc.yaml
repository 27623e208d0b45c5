# Each stage lists the params and the code that its outputs depend on.
# In a workspace, src/gazeline is a link to the installed package.
vars:
  - g: src/gazeline

stages:
  normalize:
    cmd: python3 stages/normalize.py
    params: [normalize]
    deps: ["${normalize.path}", "${g}/pipeline/normalize.py", "${g}/datasets", "${g}/geometry", "${g}/storage"]
    outs: [work/samples]

  split:
    cmd: python3 stages/split.py
    params: [split]
    deps: [work/samples, "${g}/pipeline/split.py", "${g}/datasets/folds.py", "${g}/storage"]
    outs:
      - work/split.json: {cache: false}
      - folds.csv: {cache: false, persist: true}

  synthesize:
    cmd: python3 stages/synthesize.py
    params: [seed, synthesize]
    deps: ["${synthesize.path}", "${g}/pipeline/synthesize.py", "${g}/datasets", "${g}/geometry", "${g}/storage"]
    outs: [work/synthetic]

  pretrain:
    cmd: python3 stages/pretrain.py
    params: [seed, compute, model, loss, augment, pretrain]
    deps: [work/synthetic, "${g}/training", "${g}/models", "${g}/geometry", "${g}/storage/store.py"]
    outs: [work/pretrain]

  train:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/train.py ${item}
      params: [seed, compute, loss, augment, train]
      deps: [work/samples, work/split.json, work/synthetic, work/pretrain,
             "${g}/training", "${g}/models", "${g}/geometry", "${g}/storage/store.py"]
      outs: ["work/train/${item}"]

  train_final:
    cmd: python3 stages/train.py final
    params: [seed, compute, loss, augment, train, split.folds]
    deps: [work/samples, work/synthetic, work/pretrain, work/train,
           "${g}/training", "${g}/models", "${g}/geometry", "${g}/storage/store.py"]
    outs: [work/final]

  predict:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/predict.py ${item}
      params: [compute]
      deps: [work/samples, work/split.json, "work/train/${item}", "${g}/pipeline/predict.py",
             "${g}/inference/store.py", "${g}/models", "${g}/geometry", "${g}/storage"]
      outs: ["work/predict/${item}.parquet"]

  calibrate:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/calibrate.py ${item}
      params: [calibrate]
      deps: [work/samples, work/split.json, "work/predict/${item}.parquet",
             "${g}/pipeline/calibrate.py", "${g}/refinement", "${g}/storage"]
      outs: ["work/calibrate/${item}.parquet"]

  train_pt:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/train_pt.py ${item}
      params: [seed, compute.threads, train_pt]
      deps: [work/samples, work/split.json, "${g}/pipeline/train_pt.py", "${g}/refinement", "${g}/storage"]
      outs: ["work/train_pt/${item}.safetensors"]

  transform:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/transform.py ${item}
      params: [compute.threads, transform]
      deps: ["work/calibrate/${item}.parquet", "work/train_pt/${item}.safetensors",
             "${g}/pipeline/transform.py", "${g}/refinement", "${g}/geometry", "${g}/storage"]
      outs: ["work/transform/${item}.parquet"]

  evaluate:
    cmd: python3 stages/evaluate.py
    params: [preset, compute, split.folds, evaluate]
    deps: [work/samples, work/synthetic, work/pretrain, work/train, work/final, work/transform,
           "${g}/pipeline/evaluate.py", "${g}/evaluation", "${g}/models", "${g}/geometry", "${g}/storage"]
    outs:
      - outputs/predictions.parquet
      - reports/report.html
      - reports/eyes.html: {cache: false}
      - reports/metrics.json: {cache: false}
      - reports/plots: {cache: false}

  publish:
    cmd: python3 stages/publish.py
    params:
      - params.yaml:
    deps: [work/samples, work/split.json, work/synthetic, work/pretrain, work/train, work/final,
           outputs/predictions.parquet, reports/metrics.json, reports/report.html, reports/plots, "${g}"]
    outs:
      - outputs/model
      - mlruns/published.json: {cache: false}

metrics:
  - reports/metrics.json

plots:
  - reports/plots/steps.csv: {template: bar_horizontal, x: error_deg, y: step, title: Error at each step}
  - reports/plots/people.csv: {template: scatter, x: initial, y: refined, title: Each person's error}
  - reports/plots/curves.csv: {template: scatter, x: epoch, y: validation_error_deg, title: Validation error}
