# What `gazeline init` changes in params.yaml, which as it stands is the demo under `quick`.
# Each dataset's reader adds its own protocol and range of gaze.
presets:
  quick:
    synthesize.count: 20000
    pretrain.epochs: 8
    train.epochs: 14
  full: &full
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
  imagenet: *full  # unlike `full`, it never starts from the shipped model
  paper:
    synthesize.count: 2000
    model.views: 1
    model.head_pose: false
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
  shipped:  # makes the model that comes with gazeline; docs/model.md has the commands
    synthesize.source: mesh
    synthesize.path: ../ICT-FaceKit/FaceXModel
    synthesize.count: 96000
    synthesize.gazes_per_person: 4
    synthesize.pitch_deg: [-45, 45]
    synthesize.yaw_deg: [-60, 60]
    synthesize.head_pitch_deg: [-32, 32]
    synthesize.head_yaw_deg: [-45, 45]
    model.backbone: resnet10
    model.head_pose: true
    model.width: 32
    model.decoder_width: 24
    loss.heatmap_weight: 0.5
    loss.landmark_weight: 0.5
    loss.group_weight: 2
    loss.head_pose_weight: 0.15
    augment.shift_px: 3
    augment.scale: 0.1
    augment.camera: true
    pretrain.epochs: 10
    pretrain.batch_size: 128
    pretrain.optimiser: muon
    pretrain.schedule: linear
    pretrain.learning_rate: 0.005
    pretrain.averaged_share: 0
    ship:
      gaze:
        tuning_people: ["0002", "0008", "0013", "0019", "0024", "0030", "0036", "0041", "0047", "0053"]

# What `quick` and `full` change for HybridGazeNet on real eyes, which starts from the shipped model.
from_shipped_model:
  quick: &from_shipped
    synthesize.count: 8000
    model.initial_weights: shipped
    model.views: 4
    augment.redirect_deg: 30
    augment.camera: true
    train.epochs: 6
    train.batch_size: 128
    train.optimiser: muon
    train.learning_rate: 0.004
    train.weight_decay: 0.2
    train.averaged_share: 0.3
  full:
    <<: *from_shipped
    synthesize.count: 20000
    train.epochs: 16

# With that start, these replace the dataset's own range. They slow the network's forgetting of
# directions that the dataset lacks.
wide_range:
  synthesize.pitch_deg: [-45, 40]
  synthesize.yaw_deg: [-45, 45]
  synthesize.head_pitch_deg: [-30, 30]
  synthesize.head_yaw_deg: [-40, 40]

# For initnet and face_resnet, whose patches the renderer does not draw.
without_synthetic_eyes:
  synthesize.count: 1
  model.head_pose: false
  train.synthetic_share: 0
  augment.blend: 0

# What `paper` changes for them.
paper_recipes:
  initnet:
    train.epochs: 8
    train.batch_size: 720  # the paper's 12 are clips, each of 30 frames with two eyes
    train.schedule: halving
    train.learning_rate: 0.000144  # what the released code makes of the paper's 0.001
    train.weight_decay: 0.005
  face_resnet:
    model.initial_weights: imagenet
    train.epochs: 25
    train.batch_size: 50
    train.schedule: tenths
    train.weight_decay: 0
