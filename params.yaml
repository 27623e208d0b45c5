# The pipeline's settings. Edit them here, or with: gazeline run --set train.epochs=20
preset: quick  # a name for reports; `gazeline init --preset` sets the values below
seed: 0

compute:
  device: cpu      # or cuda
  precision: auto  # of training: bf16, fp32, or auto for bf16 where the processor has it
  threads: 1       # for each stage; with `parallel`, other stages use the other cores
  devices: 1       # how many share each training (data parallel, through torchrun)

normalize:
  # demo (synthetic), columbia, eve, gazehub, mpiifacegaze, mpiigaze, recordings, table,
  # utmultiview or xgaze
  dataset: demo
  path: src/gazeline/synthesis  # the dataset's folder; for the demo, the renderer's
  patch: eye     # what model.name reads: eye, colour_eye (initnet) or face (face_resnet)
  release: auto  # of MPIIGaze and MPIIFaceGaze: normalized or original
  rate_hz: 10    # frames kept for each second of video
  demo_people: 18
  demo_frames: 80
  # The screen and camera of the dataset recordings. What neither these nor the targets' own files
  # state is guessed. Files are named from the dataset's folder.
  setup:
    screen_px: []     # [width, height]
    screen_mm: []     # [width, height] of its picture
    camera: ""        # a file with the camera's calibration
    camera_at_mm: []  # [right, down] or [right, down, forward], from the screen's top left
    screen_pose: ""   # in place of that, for a tilted camera or screen: a file with rvec and tvec
    mirrored: false   # whether the videos are mirrored

split:
  protocol: folds  # or fixed, for a dataset with its own split; folds is then [0]
  folds: [0, 1, 2]
  validation_share: 0.25  # of the people outside the fold
  train_people: null      # how many of the rest each fold trains on; null is all of them

synthesize:
  source: renderer  # the analytic one; or mesh, on ICT-FaceKit's scans; or unityeyes
  path: src/gazeline/synthesis  # the renderer's folder, FaceKit's FaceXModel, or UnityEyes output
  count: 6000
  gazes_per_person: 1  # how many of those eyes, in a row, are one person's
  pitch_deg: [-26, 10]
  yaw_deg: [-28, 28]
  head_pitch_deg: [-14, 8]
  head_yaw_deg: [-15, 15]

model:
  # baseline, baseline_synthetic, mtl, mtl_no_radius, mtl_no_landmarks, hgn, hgn_uncertainty,
  # initnet or face_resnet
  name: hgn_uncertainty
  # random; imagenet, which is downloaded and needs a width of 64; or a model, which brings its own
  # backbone and widths: shipped, a folder, or a registered version such as models:/gazeline/3
  initial_weights: random
  initial_path: src/gazeline/shipped  # what DVC watches: that model's folder, or else this one
  # A model has learnt from synthetic eyes already, and more of them hold back its learning of real
  # ones. So with such a start, this scales pretrain.epochs, train.synthetic_share and the weights of
  # the heatmap, radius, landmark and group losses, and its square scales pretrain.learning_rate
  synthetic_scale: 0.1
  backbone: resnet18  # or resnet10, which is lighter
  head_pose: false    # whether head pose is an input, where it is known; the paper does without
  # Test-time augmentation: 1 is none; 2 averages each eye with its mirror image, which training
  # then shows too; 4 adds a slightly shifted copy of both
  views: 2
  width: 16  # channels in the backbone's first stage; the published network has 64
  decoder_width: 32  # channels in the FPN decoder that gives the landmark heatmaps

loss:
  heatmap_weight: 0.1
  radius_weight: 0.1
  gaze_weight: 1
  landmark_weight: 0   # of an L1 loss on the landmarks; this term and the next two are our own
  group_weight: 0      # of the gaze loss without each synthetic person's mean error
  head_pose_weight: 0  # of the network's own estimate of head pose, under model.head_pose
  heatmap_sigma_px: 4  # of the Gaussian that marks each true landmark
  learns_kappa: true  # kappa is the angle between a real eye's optical and visual axes

augment:  # each value is the upper bound of a random change
  shift_px: 4
  scale: 0.08
  rotation_deg: 5
  redirect_deg: 0  # of pitch: a warp makes a few real eyes look steeply up or down
  camera: false  # if true, a simulated camera, often a poor webcam, replaces the next five
  blur_px: 1.2
  downscale: 2
  brightness: 0.1
  contrast: 0.25
  lines: 2    # drawn across the eye, to occlude it
  blend: 0.5  # mixup: the weight of another real eye with similar gaze and head pose

pretrain:  # on synthetic eyes alone
  epochs: 5
  batch_size: 64
  optimiser: adamw  # adam, or muon
  # The learning rate's decay: cosine or linear, with a warm-up; steps, by 10 after 20% and 60% of
  # training; tenths, by 10 after every ten epochs; or halving, after each epoch
  schedule: cosine
  learning_rate: 0.004
  weight_decay: 0.05
  averaged_share: 0.1  # the weights kept are an EMA over about this share of the steps

train:  # on real and synthetic eyes together, starting from the pretrained network
  epochs: 6
  batch_size: 64
  optimiser: adamw
  schedule: cosine
  learning_rate: 0.002
  weight_decay: 0.05
  averaged_share: 0.1
  synthetic_share: 0.4  # of each batch

calibrate:  # the Validity Module (VM) and Self-Calibration (SC)
  validity_sigmas: 3  # a sample outside the field is trusted within this many SDs of its eye's mean

train_pt:  # fine-tunes the Person-specific Transform (PT) that ships with gazeline
  steps: 120
  batch_size: 32
  learning_rate: 0.001
  scale: 0.25  # from here on, the upper bound of each distortion that it learns to undo
  rotation_deg: 5
  shear: 0.05
  shift: 0.05  # as a share of the size of the gaze field
  noise: 0.15  # its standard deviation, as the same share

transform:
  min_history: 20  # the default method corrects no eye with fewer trusted samples
  min_gain: 0.05   # and uses PT only if it lowers validation error by this share

evaluate:
  real_eyes_in_report: false  # if true, pictures of real eyes go to MLflow with the report

gate:
  tolerance_deg: 0.1  # a model may err this much more than the champion, and still replace it

tracking:
  uri: ""         # an MLflow server; if empty, mlruns/ in this workspace
  name: gazeline  # of the experiment and the model; on a shared server, one for each workspace

# How to run independent stages side by side: local, on this machine; none; ray, on this machine
# under Ray; or on a Ray cluster, as auto or ray://HOST:10001
parallel: local

# More datasets, each as key: {dataset: NAME, path: FOLDER}
train_on: {}  # extra training sets: every fold also trains on all their people
test_on: {}   # extra test sets, for the final model

leaderboards: []  # [eve] or [xgaze], to predict that dataset's test people

# Models to make of the pretrained network alone, each as key: {tuning_people: [NAME, ...]}. Those
# people's errors scale its sigma. The preset `shipped` fills it.
ship: {}

ablation: {}  # more models to train and compare; `gazeline ablate` fills it
