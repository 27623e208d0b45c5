# What `gazeline init` changes in params.yaml, which as it stands is the demo under `quick`.
presets:
  quick:
    synthesize.count: 20000
    pretrain.epochs: 8
    train.epochs: 14
    train_pt.steps: 300
  full:
    synthesize.count: 60000
    model.initial_weights: imagenet
    model.views: 4
    model.width: 64
    pretrain.epochs: 3
    pretrain.batch_size: 128
    pretrain.learning_rate: 0.002
    train.epochs: 12
    train.batch_size: 128
    train.learning_rate: 0.0013
    train_pt.steps: 300
  paper:
    synthesize.count: 2000
    model.views: 1
    model.width: 64
    model.decoder_width: 64
    loss.heatmap_weight: 5
    loss.radius_weight: 1
    loss.learns_kappa: false
    augment.shift_px: 0
    augment.scale: 0
    augment.rotation_deg: 0
    augment.blend: 0
    pretrain.epochs: 100
    pretrain.batch_size: 64
    pretrain.optimiser: adam
    pretrain.schedule: steps
    pretrain.learning_rate: 0.0001
    pretrain.weight_decay: 0.00005
    pretrain.averaged_share: 0
    train.epochs: 100
    train.batch_size: 64
    train.optimiser: adam
    train.schedule: steps
    train.learning_rate: 0.0001
    train.weight_decay: 0.00005
    train.averaged_share: 0
    train.synthetic_share: 0.2
    train_pt.steps: 1000

# Synthetic eyes cover each dataset's gaze and head pose, with some room.
datasets:
  demo: {}
  columbia:
    split.folds: 5
    split.validation_share: 0.125
    synthesize.pitch_deg: [-18, 18]
    synthesize.yaw_deg: [-25, 25]
    synthesize.head_pitch_deg: [-10, 10]
    synthesize.head_yaw_deg: [-35, 35]
  table:
    split.folds: 5
    synthesize.pitch_deg: [-30, 20]
    synthesize.yaw_deg: [-35, 35]
    synthesize.head_pitch_deg: [-20, 20]
    synthesize.head_yaw_deg: [-30, 30]
