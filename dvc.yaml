# Each stage lists its params, then its data and script, and then exactly the code that it imports.
# In gazeline's repository, tests/pipeline/test_dependencies.py keeps those lists true.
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
    deps: ["${normalize.path}", forgotten.txt, work/linked.txt, stages/normalize.py,
           "${src}/pipeline/normalize.py", "${src}/files.py", "${src}/datasets", "${src}/faces",
           "${src}/geometry", "${src}/media/camera_files.py", "${src}/media/images.py",
           "${src}/media/matlab.py", "${src}/media/paths.py", "${src}/media/recordings.py",
           "${src}/media/screen_setup.py", "${src}/media/targets.py", "${src}/media/video.py",
           "${src}/storage/protobuf.py", "${src}/storage/config", "${src}/storage/samples",
           "${src}/storage/tables/cells.py", "${src}/storage/tables/columns.py",
           "${src}/storage/tables/delimited.py", "${src}/storage/tables/formats.py",
           "${src}/storage/tables/parquet.py", "${src}/storage/tables/workbook.py"]
    outs:
      - work/samples/main: {cache: false}  # links to work/shards, which is its cache

  train_on:
    foreach: ${train_on}
    do:
      cmd: python3 stages/normalize.py ${key}
      params: ["train_on.${key}", normalize.patch, normalize.rate_hz, normalize.setup]
      deps: ["${item.path}", forgotten.txt, work/samples/main, stages/normalize.py,
             "${src}/pipeline/normalize.py", "${src}/files.py", "${src}/datasets", "${src}/faces",
             "${src}/geometry", "${src}/media/camera_files.py", "${src}/media/images.py",
             "${src}/media/matlab.py", "${src}/media/paths.py", "${src}/media/recordings.py",
             "${src}/media/screen_setup.py", "${src}/media/targets.py", "${src}/media/video.py",
             "${src}/storage/protobuf.py", "${src}/storage/config", "${src}/storage/samples",
             "${src}/storage/tables/cells.py", "${src}/storage/tables/columns.py",
             "${src}/storage/tables/delimited.py", "${src}/storage/tables/formats.py",
             "${src}/storage/tables/parquet.py", "${src}/storage/tables/workbook.py"]
      outs:
        - work/samples/train_on/${key}: {cache: false}

  split:
    cmd: python3 stages/split.py
    params: [split]
    deps: [work/samples/main, stages/split.py,
           "${src}/pipeline/split.py", "${src}/files.py", "${src}/datasets/folds.py",
           "${src}/geometry/angles.py", "${src}/geometry/eyeball.py",
           "${src}/geometry/mirroring.py", "${src}/geometry/patch.py", "${src}/storage/config",
           "${src}/storage/samples", "${src}/storage/tables/cells.py",
           "${src}/storage/tables/delimited.py"]
    outs:
      - work/split.json: {cache: false}
      - folds.csv: {cache: false, persist: true}
      - work/ablation/README.txt: {cache: false}  # so that ablate_on finds its folder

  synthesize:
    cmd: python3 stages/synthesize.py
    params: [seed, synthesize]
    deps: ["${synthesize.path}", work/linked.txt, stages/synthesize.py,
           "${src}/pipeline/synthesize.py", "${src}/files.py", "${src}/geometry/angles.py",
           "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py", "${src}/geometry/patch.py",
           "${src}/media/images.py", "${src}/media/paths.py", "${src}/storage/config",
           "${src}/storage/samples/rows.py", "${src}/storage/samples/sample.py",
           "${src}/storage/samples/shards.py", "${src}/storage/samples/store.py",
           "${src}/synthesis/globe.py", "${src}/synthesis/labelled.py", "${src}/synthesis/lids.py",
           "${src}/synthesis/poses.py", "${src}/synthesis/renderer.py", "${src}/synthesis/scene.py",
           "${src}/synthesis/shading.py", "${src}/synthesis/skin.py",
           "${src}/synthesis/spectacles.py", "${src}/synthesis/unityeyes.py",
           "${src}/synthesis/workers.py", "${src}/synthesis/mesh"]
    outs: [work/synthetic]

  backbone:
    cmd: python3 stages/backbone.py
    params: [model.initial_weights]
    deps: ["${model.initial_path}", work/linked.txt, stages/backbone.py,
           "${src}/pipeline/backbone.py", "${src}/files.py", "${src}/models/start.py",
           "${src}/storage/card.py", "${src}/storage/config"]
    outs: [work/backbone.safetensors]

  pretrain:
    cmd: python3 stages/pretrain.py
    params: [seed, compute, model, loss, augment, pretrain]
    deps: [work/synthetic, work/backbone.safetensors, stages/pretrain.py,
           "${src}/pipeline/pretrain.py", "${src}/pipeline/train.py", "${src}/files.py",
           "${src}/geometry/angles.py", "${src}/geometry/eyeball.py",
           "${src}/geometry/mirroring.py", "${src}/geometry/patch.py", "${src}/models",
           "${src}/storage/card.py", "${src}/storage/config", "${src}/storage/samples",
           "${src}/training"]
    outs: [work/pretrain]

  ship:
    foreach: ${ship}
    do:
      cmd: python3 stages/ship.py ${key}
      params: ["ship.${key}", compute]
      deps: [work/samples/main, work/synthetic, work/pretrain, stages/ship.py,
             "${src}/pipeline/ship.py", "${src}/__init__.py", "${src}/files.py",
             "${src}/geometry/angles.py", "${src}/geometry/eyeball.py",
             "${src}/geometry/mirroring.py", "${src}/geometry/patch.py",
             "${src}/inference/tracing.py", "${src}/models/bundle.py", "${src}/models/compute.py",
             "${src}/models/estimates.py", "${src}/models/hybrid_gaze_net.py",
             "${src}/models/network.py", "${src}/models/prediction.py",
             "${src}/models/reconstruction.py", "${src}/models/resnet.py", "${src}/models/start.py",
             "${src}/models/tensors.py", "${src}/storage/card.py",
             "${src}/storage/onnx_metadata.py", "${src}/storage/protobuf.py",
             "${src}/storage/config", "${src}/storage/samples/rows.py",
             "${src}/storage/samples/sample.py", "${src}/storage/samples/shards.py",
             "${src}/storage/samples/store.py"]
      outs: ["outputs/ship/${key}"]

  train:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/train.py ${item}
      params: [seed, compute, model, loss, augment, train, train_on]
      deps: [work/samples, work/split.json, work/synthetic, work/pretrain, stages/train.py,
             "${src}/pipeline/train.py", "${src}/files.py", "${src}/geometry/angles.py",
             "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
             "${src}/geometry/patch.py", "${src}/models", "${src}/storage/card.py",
             "${src}/storage/config", "${src}/storage/samples", "${src}/training"]
      outs: ["work/train/${item}"]

  train_final:
    cmd: python3 stages/train.py final
    params: [seed, compute, model, loss, augment, train, train_on, split.folds]
    deps: [work/samples, work/synthetic, work/pretrain, work/train, stages/train.py,
           "${src}/pipeline/train.py", "${src}/files.py", "${src}/geometry/angles.py",
           "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
           "${src}/geometry/patch.py", "${src}/models", "${src}/storage/card.py",
           "${src}/storage/config", "${src}/storage/samples", "${src}/training"]
    outs: [work/final]

  predict:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/predict.py ${item}
      params: [compute]
      deps: [work/samples/main, work/split.json, "work/train/${item}", stages/predict.py,
             "${src}/pipeline/predict.py", "${src}/files.py", "${src}/geometry/angles.py",
             "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
             "${src}/geometry/patch.py", "${src}/geometry/screen.py", "${src}/inference/store.py",
             "${src}/models/bundle.py", "${src}/models/compute.py", "${src}/models/estimates.py",
             "${src}/models/hybrid_gaze_net.py", "${src}/models/network.py",
             "${src}/models/prediction.py", "${src}/models/reconstruction.py",
             "${src}/models/resnet.py", "${src}/models/tensors.py", "${src}/storage/card.py",
             "${src}/storage/config", "${src}/storage/samples", "${src}/storage/tables/columns.py",
             "${src}/storage/tables/from_store.py", "${src}/storage/tables/parquet.py"]
      outs: ["work/predict/${item}.parquet"]

  predict_pretrained:
    cmd: python3 stages/predict.py pretrain
    params: [compute]
    deps: [work/samples/main, work/pretrain, stages/predict.py,
           "${src}/pipeline/predict.py", "${src}/files.py", "${src}/geometry/angles.py",
           "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
           "${src}/geometry/patch.py", "${src}/geometry/screen.py", "${src}/inference/store.py",
           "${src}/models/bundle.py", "${src}/models/compute.py", "${src}/models/estimates.py",
           "${src}/models/hybrid_gaze_net.py", "${src}/models/network.py",
           "${src}/models/prediction.py", "${src}/models/reconstruction.py",
           "${src}/models/resnet.py", "${src}/models/tensors.py", "${src}/storage/card.py",
           "${src}/storage/config", "${src}/storage/samples", "${src}/storage/tables/columns.py",
           "${src}/storage/tables/from_store.py", "${src}/storage/tables/parquet.py"]
    outs: [work/predict/pretrain.parquet]

  calibrate:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/calibrate.py ${item}
      params: [calibrate]
      deps: [work/samples/main, work/split.json, "work/predict/${item}.parquet",
             stages/calibrate.py,
             "${src}/pipeline/calibrate.py", "${src}/files.py", "${src}/geometry/angles.py",
             "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
             "${src}/geometry/patch.py", "${src}/geometry/screen.py", "${src}/refinement/field.py",
             "${src}/refinement/gaze_log.py", "${src}/refinement/job.py",
             "${src}/refinement/outcome.py", "${src}/refinement/person_transform.py",
             "${src}/refinement/refiner.py", "${src}/refinement/robust_fit.py",
             "${src}/refinement/self_calibration.py", "${src}/refinement/side_by_side.py",
             "${src}/refinement/state.py", "${src}/refinement/target_rows.py",
             "${src}/refinement/validity.py", "${src}/refinement/default_method",
             "${src}/storage/config", "${src}/storage/samples", "${src}/storage/tables/cells.py",
             "${src}/storage/tables/columns.py", "${src}/storage/tables/from_store.py",
             "${src}/storage/tables/parquet.py"]
      outs: ["work/calibrate/${item}.parquet"]

  train_pt:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/train_pt.py ${item}
      params: [seed, compute.threads, train_pt]
      deps: [work/samples/main, work/split.json, stages/train_pt.py,
             "${src}/pipeline/train_pt.py", "${src}/files.py", "${src}/geometry/angles.py",
             "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
             "${src}/geometry/patch.py", "${src}/geometry/screen.py", "${src}/models/adam.py",
             "${src}/models/tensors.py", "${src}/refinement/field.py",
             "${src}/refinement/gaze_log.py", "${src}/refinement/person_transform.py",
             "${src}/refinement/person_transform.safetensors", "${src}/refinement/state.py",
             "${src}/refinement/transform_network.py", "${src}/refinement/transform_training.py",
             "${src}/storage/config", "${src}/storage/samples", "${src}/storage/tables/columns.py",
             "${src}/storage/tables/from_store.py"]
      outs: ["work/train_pt/${item}.safetensors"]

  transform:
    foreach: ${split.folds}
    do:
      cmd: python3 stages/transform.py ${item}
      params: [compute.threads, calibrate, transform]
      deps: [work/samples/main, work/split.json, "work/calibrate/${item}.parquet",
             "work/train_pt/${item}.safetensors", stages/transform.py,
             "${src}/pipeline/transform.py", "${src}/files.py", "${src}/geometry/angles.py",
             "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
             "${src}/geometry/patch.py", "${src}/geometry/screen.py", "${src}/refinement/field.py",
             "${src}/refinement/gaze_log.py", "${src}/refinement/job.py",
             "${src}/refinement/outcome.py", "${src}/refinement/person_transform.py",
             "${src}/refinement/person_transform.safetensors", "${src}/refinement/refiner.py",
             "${src}/refinement/robust_fit.py", "${src}/refinement/self_calibration.py",
             "${src}/refinement/side_by_side.py", "${src}/refinement/state.py",
             "${src}/refinement/target_rows.py", "${src}/refinement/transform_network.py",
             "${src}/refinement/validity.py", "${src}/refinement/default_method",
             "${src}/storage/config", "${src}/storage/samples", "${src}/storage/tables/cells.py",
             "${src}/storage/tables/columns.py", "${src}/storage/tables/from_store.py",
             "${src}/storage/tables/parquet.py"]
      outs: ["work/transform/${item}.parquet"]

  ablate:
    foreach: ${ablation}
    do:
      cmd: python3 stages/ablate.py ${key}
      params: ["ablation.${key}", seed, compute, model.initial_weights, model.views,
               model.backbone, model.head_pose, model.width, model.decoder_width,
               model.synthetic_scale, loss, augment, pretrain, train, train_on]
      deps: [work/samples, work/split.json, work/synthetic, work/backbone.safetensors,
             "${item.code}", stages/ablate.py,
             "${src}/pipeline/ablate.py", "${src}/files.py", "${src}/geometry/angles.py",
             "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
             "${src}/geometry/patch.py", "${src}/geometry/screen.py", "${src}/inference/store.py",
             "${src}/models", "${src}/storage/card.py", "${src}/storage/config",
             "${src}/storage/samples", "${src}/storage/tables/columns.py",
             "${src}/storage/tables/from_store.py", "${src}/storage/tables/parquet.py",
             "${src}/training"]
      outs: ["work/ablation/${key}", "work/predict/ablation/${key}.parquet"]

  test_on:
    foreach: ${test_on}
    do:
      cmd: python3 stages/test_on.py ${key}
      params: ["test_on.${key}", normalize.patch, normalize.rate_hz, normalize.setup,
               compute, calibrate, transform]
      deps: ["${item.path}", forgotten.txt, work/samples/main, work/final,
             work/train_pt/0.safetensors, stages/test_on.py,
             "${src}/pipeline/test_on.py", "${src}/pipeline/transform.py", "${src}/files.py",
             "${src}/datasets/build.py", "${src}/datasets/catalogue.py",
             "${src}/datasets/containers.py", "${src}/datasets/dataset.py",
             "${src}/datasets/folders.py", "${src}/datasets/leaderboards.py",
             "${src}/datasets/mpii.py", "${src}/datasets/target_frames.py",
             "${src}/datasets/readers", "${src}/evaluation/labels.py", "${src}/evaluation/parts.py",
             "${src}/evaluation/scores.py", "${src}/faces", "${src}/geometry",
             "${src}/inference/store.py", "${src}/media/camera_files.py", "${src}/media/images.py",
             "${src}/media/matlab.py", "${src}/media/paths.py", "${src}/media/recordings.py",
             "${src}/media/screen_setup.py", "${src}/media/targets.py", "${src}/media/video.py",
             "${src}/models/bundle.py", "${src}/models/compute.py", "${src}/models/estimates.py",
             "${src}/models/hybrid_gaze_net.py", "${src}/models/network.py",
             "${src}/models/prediction.py", "${src}/models/reconstruction.py",
             "${src}/models/resnet.py", "${src}/models/start.py", "${src}/models/tensors.py",
             "${src}/refinement/field.py", "${src}/refinement/gaze_log.py",
             "${src}/refinement/job.py", "${src}/refinement/outcome.py",
             "${src}/refinement/person_transform.py",
             "${src}/refinement/person_transform.safetensors", "${src}/refinement/refiner.py",
             "${src}/refinement/robust_fit.py", "${src}/refinement/self_calibration.py",
             "${src}/refinement/side_by_side.py", "${src}/refinement/state.py",
             "${src}/refinement/target_rows.py", "${src}/refinement/transform_network.py",
             "${src}/refinement/validity.py", "${src}/refinement/default_method",
             "${src}/storage/card.py", "${src}/storage/protobuf.py", "${src}/storage/config",
             "${src}/storage/samples", "${src}/storage/tables/cells.py",
             "${src}/storage/tables/columns.py", "${src}/storage/tables/delimited.py",
             "${src}/storage/tables/formats.py", "${src}/storage/tables/from_store.py",
             "${src}/storage/tables/parquet.py", "${src}/storage/tables/workbook.py"]
      outs:
        - outputs/cross_dataset/${key}.parquet
        - work/predict/test_on/${key}.json
        - work/test_on/${key}: {cache: false}

  ablate_on:
    foreach: ${test_on}
    do:
      cmd: python3 stages/ablate_on.py ${key}
      params: [compute, model, split.folds, ablation]
      deps: ["work/test_on/${key}", work/backbone.safetensors, work/train, work/ablation,
             stages/ablate_on.py,
             "${src}/pipeline/ablate_on.py", "${src}/files.py", "${src}/geometry/angles.py",
             "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py",
             "${src}/geometry/patch.py", "${src}/geometry/screen.py", "${src}/inference/store.py",
             "${src}/models", "${src}/storage/card.py", "${src}/storage/config",
             "${src}/storage/samples", "${src}/storage/tables/columns.py",
             "${src}/storage/tables/from_store.py", "${src}/storage/tables/parquet.py",
             "${src}/training"]
      outs: ["work/predict/ablate_on/${key}.parquet"]

  evaluate:
    cmd: python3 stages/evaluate.py
    params: [preset, seed, compute, model.name, split, evaluate, ablation, train_on, test_on]
    deps: [work/samples, work/synthetic, work/pretrain, work/train, work/final, work/predict,
           work/transform, stages/evaluate.py,
           "${src}/pipeline/evaluate.py", "${src}/files.py", "${src}/evaluation/ablation.py",
           "${src}/evaluation/ablation_files.py", "${src}/evaluation/labels.py",
           "${src}/evaluation/metrics.py", "${src}/evaluation/parts.py",
           "${src}/evaluation/scores.py", "${src}/evaluation/pages/eyes.py",
           "${src}/evaluation/pages/figures.py", "${src}/evaluation/pages/rendering.py",
           "${src}/evaluation/pages/templates", "${src}/geometry/angles.py",
           "${src}/geometry/eyeball.py", "${src}/geometry/mirroring.py", "${src}/geometry/patch.py",
           "${src}/models/bundle.py", "${src}/models/compute.py", "${src}/models/estimates.py",
           "${src}/models/hybrid_gaze_net.py", "${src}/models/network.py",
           "${src}/models/prediction.py", "${src}/models/reconstruction.py",
           "${src}/models/resnet.py", "${src}/models/tensors.py", "${src}/refinement/gaze_log.py",
           "${src}/storage/card.py", "${src}/storage/outputs.py", "${src}/storage/config",
           "${src}/storage/samples/rows.py", "${src}/storage/samples/sample.py",
           "${src}/storage/samples/shards.py", "${src}/storage/samples/store.py",
           "${src}/storage/tables/cells.py", "${src}/storage/tables/columns.py",
           "${src}/storage/tables/delimited.py", "${src}/storage/tables/parquet.py"]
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
             outputs/predictions.parquet, stages/leaderboard.py,
             "${src}/pipeline/leaderboard.py", "${src}/pipeline/transform.py", "${src}/files.py",
             "${src}/datasets/catalogue.py", "${src}/datasets/containers.py",
             "${src}/datasets/dataset.py", "${src}/datasets/folders.py",
             "${src}/datasets/leaderboards.py", "${src}/datasets/mpii.py",
             "${src}/datasets/target_frames.py", "${src}/datasets/readers", "${src}/faces",
             "${src}/geometry", "${src}/inference/store.py", "${src}/media/camera_files.py",
             "${src}/media/images.py", "${src}/media/matlab.py", "${src}/media/paths.py",
             "${src}/media/recordings.py", "${src}/media/screen_setup.py",
             "${src}/media/targets.py", "${src}/media/video.py", "${src}/models/bundle.py",
             "${src}/models/compute.py", "${src}/models/estimates.py",
             "${src}/models/hybrid_gaze_net.py", "${src}/models/network.py",
             "${src}/models/prediction.py", "${src}/models/reconstruction.py",
             "${src}/models/resnet.py", "${src}/models/tensors.py", "${src}/refinement/field.py",
             "${src}/refinement/gaze_log.py", "${src}/refinement/job.py",
             "${src}/refinement/outcome.py", "${src}/refinement/person_transform.py",
             "${src}/refinement/person_transform.safetensors", "${src}/refinement/refiner.py",
             "${src}/refinement/robust_fit.py", "${src}/refinement/self_calibration.py",
             "${src}/refinement/side_by_side.py", "${src}/refinement/state.py",
             "${src}/refinement/target_rows.py", "${src}/refinement/transform_network.py",
             "${src}/refinement/validity.py", "${src}/refinement/default_method",
             "${src}/storage/card.py", "${src}/storage/protobuf.py", "${src}/storage/config",
             "${src}/storage/samples", "${src}/storage/tables/cells.py",
             "${src}/storage/tables/columns.py", "${src}/storage/tables/delimited.py",
             "${src}/storage/tables/formats.py", "${src}/storage/tables/from_store.py",
             "${src}/storage/tables/parquet.py", "${src}/storage/tables/workbook.py"]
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
