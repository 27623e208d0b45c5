"""The types and bounds of the keys in `params.yaml`, whose comments say what each one means.

These are plain dataclasses, so that training needs no pydantic. `params` enforces the bounds, and
puts a section's name before the message of any ValueError that it raises. Defaults are in
`params.yaml` alone.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from gazeline.storage.config.designs import DESIGNS

# DVC needs a folder to watch for each source of eyes. For rendered eyes it is the renderer.
RENDERER_PATH = "src/gazeline/synthesis"
MODELS_PATH = "src/gazeline/models"
SHIPPED_PATH = "src/gazeline/shipped"

MODEL_NAMES = tuple(DESIGNS)
type ModelName = Literal[*MODEL_NAMES]  # type: ignore[valid-type]
type PatchName = Literal["eye", "colour_eye", "face"]
OWN_NAME = re.compile(r"([A-Za-z]\w*)(\.\w+)*:\w+", re.ASCII)  # package.module:Class

MAX_SEEDS = 100  # of each model in an ablation
_MAX_KEY_CHARACTERS = 120  # an ablation model's key is in the names of files and of metrics
# The ablation's models share the data, and may differ in these sections.
_VARIED_SECTIONS = ("model", "loss", "augment", "pretrain", "train")
_SHARED_IN_MODEL = {"name", "initial_weights", "initial_path"}
_BROUGHT_BY_START = {"backbone", "width", "decoder_width"}


def bounded(**bounds: float) -> Any:
    """Declare a required field with pydantic's constraints, such as `ge=1`."""
    return field(metadata=bounds)


class Section:
    """A block of params, in which unknown keys, NaN and infinity are refused."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}


def _check_path(source: str, path: str, *, rendered: bool) -> None:
    if rendered and path != RENDERER_PATH:
        raise ValueError(f"path must be {RENDERER_PATH} for {source}, which reads no folder")
    if not rendered and path == RENDERER_PATH:
        raise ValueError(f"path must name the folder of the {source} data")


@dataclass(frozen=True)
class Compute(Section):
    """The hardware that stages run on."""

    device: Literal["cpu", "cuda"]
    precision: Literal["auto", "bf16", "fp32"]
    threads: int = bounded(ge=1, le=1024)
    devices: int = bounded(ge=1, le=1024)


@dataclass(frozen=True)
class RecordingSetup(Section):
    """The screen and the camera behind the dataset `recordings`. Whatever is empty is unknown."""

    screen_px: list[float]
    screen_mm: list[float]
    camera: str
    camera_at_mm: list[float]
    screen_pose: str
    mirrored: bool

    def __post_init__(self) -> None:
        for name in ("screen_px", "screen_mm"):
            size = getattr(self, name)
            if size and (len(size) != 2 or min(size) <= 0):
                raise ValueError(f"{name} must be [width, height], or []")
        if len(self.camera_at_mm) not in (0, 2, 3):
            raise ValueError("camera_at_mm must be [right, down], [right, down, forward], or []")
        if self.camera_at_mm and self.screen_pose:
            raise ValueError("camera_at_mm and screen_pose say the same thing. Leave one empty")


@dataclass(frozen=True)
class Normalize(Section):
    """The dataset, and the patches that are cut from it."""

    dataset: str
    patch: PatchName
    release: Literal["auto", "normalized", "original"]
    setup: RecordingSetup
    path: str = bounded(min_length=1)
    rate_hz: float = bounded(gt=0, le=1000)
    demo_people: int = bounded(ge=1, le=1000)
    demo_frames: int = bounded(ge=1, le=100_000)

    def __post_init__(self) -> None:
        _check_path(self.dataset, self.path, rendered=self.dataset == "demo")
        if self.dataset == "demo" and self.patch != "eye":
            raise ValueError(f"patch is {self.patch}, but the demo has only grey eyes")


@dataclass(frozen=True)
class OtherDataset(Section):
    """An extra training set or test set."""

    dataset: str
    path: str = bounded(min_length=1)


@dataclass(frozen=True)
class Split(Section):
    """How people are divided into folds."""

    protocol: Literal["folds", "fixed"]
    folds: list[int]
    validation_share: float = bounded(gt=0, lt=1)
    train_people: int | None = bounded(ge=1)

    def __post_init__(self) -> None:
        if self.protocol == "fixed":
            if self.folds != [0]:
                raise ValueError("folds must be [0] under the fixed protocol")
        elif len(self.folds) < 2 or self.folds != list(range(len(self.folds))):
            raise ValueError("folds must count from 0 and be two or more, as in [0, 1, 2]")


@dataclass(frozen=True)
class Synthesize(Section):
    """The source and the poses of the synthetic eyes."""

    source: Literal["renderer", "mesh", "unityeyes"]
    path: str = bounded(min_length=1)
    count: int = bounded(ge=1, le=10_000_000)
    gazes_per_person: int = bounded(ge=1, le=1000)
    pitch_deg: tuple[float, float] = bounded()
    yaw_deg: tuple[float, float] = bounded()
    head_pitch_deg: tuple[float, float] = bounded()
    head_yaw_deg: tuple[float, float] = bounded()

    def __post_init__(self) -> None:
        _check_path(self.source, self.path, rendered=self.source == "renderer")
        if self.source == "unityeyes" and self.gazes_per_person != 1:
            raise ValueError("gazes_per_person must be 1 for unityeyes, whose files name no person")
        if self.count % self.gazes_per_person:
            raise ValueError(
                f"count must be a multiple of gazes_per_person, which is {self.gazes_per_person}"
            )
        for name in ("pitch_deg", "yaw_deg", "head_pitch_deg", "head_yaw_deg"):
            low, high = getattr(self, name)
            if not -60 <= low <= high <= 60:
                raise ValueError(f"{name} must be [lowest, highest], between -60 and 60")


@dataclass(frozen=True)
class Model(Section):
    """The network, and its test-time augmentation."""

    name: ModelName
    backbone: Literal["resnet18", "resnet10"]
    head_pose: bool
    views: Literal[1, 2, 4]
    initial_weights: str = bounded(min_length=1)
    initial_path: str = bounded(min_length=1)
    synthetic_scale: float = bounded(gt=0, le=1)
    width: int = bounded(ge=1, le=256)
    decoder_width: int = bounded(ge=1, le=512)

    @property
    def starts_from_model(self) -> bool:
        """Whether training starts from a whole gaze model, which brings its backbone and widths."""
        return self.initial_weights not in ("random", "imagenet")

    def __post_init__(self) -> None:
        start = self.initial_weights
        if start == "imagenet" and self.width != 64:
            raise ValueError("width must be 64 for ImageNet's weights; or set initial_weights")
        if start == "imagenet" and self.backbone != "resnet18":
            raise ValueError("backbone must be resnet18 for ImageNet's weights")
        if start.startswith("models:/") and not re.fullmatch(r"models:/[^/@]+/\d+", start):
            raise ValueError(
                "initial_weights must name a version, as in models:/gazeline/3, since DVC would "
                "not see an alias move"
            )
        if self.initial_path != watched_path_of(start):
            raise ValueError(f"initial_path must be {watched_path_of(start)} to start from {start}")


def watched_path_of(initial_weights: str) -> str:
    """Return the folder that DVC watches for a start. It needs one even if the start has none."""
    is_named = initial_weights in ("random", "imagenet", "shipped")
    if is_named or initial_weights.startswith("models:/"):
        return SHIPPED_PATH
    return initial_weights


@dataclass(frozen=True)
class AblationModel(Section):
    """A model in the ablation, with one seed.

    Attributes:
        name: A built-in model's name, or module:Class.
        code: The file or folder that DVC watches for it.
        settings: The params in which it differs from the workspace, by section.
        keeps_start: Whether it starts from the gaze model that the workspace starts from, if any.
            Otherwise it has random weights, as that model would lend its design to every other.
        repeat: What it adds to the workspace's seed.
    """

    name: str
    code: str
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    keeps_start: bool = False
    repeat: int = field(default=0, metadata={"ge": 0, "lt": MAX_SEEDS})

    def __post_init__(self) -> None:
        if own_name := OWN_NAME.fullmatch(self.name):
            top_module = own_name[1]
            allowed = [f"{top_module}.py", top_module]
        elif self.name in MODEL_NAMES:
            allowed = [MODELS_PATH]
        else:
            raise ValueError(f"name must be module:Class or one of {', '.join(MODEL_NAMES)}")
        if self.code not in allowed:
            raise ValueError(f"code must be {' or '.join(allowed)}")
        if not self.settings.keys() <= set(_VARIED_SECTIONS):
            raise ValueError(f"settings must be under {', '.join(_VARIED_SECTIONS)}")
        fixed = _SHARED_IN_MODEL | _BROUGHT_BY_START if self.keeps_start else _SHARED_IN_MODEL
        if changed := sorted(fixed.intersection(self.settings.get("model", ()))):
            raise ValueError(f"settings cannot change model.{changed[0]}")
        if self.keeps_start and own_name:
            raise ValueError("start cannot be kept, since it fits only the built-in models")
        if len(self.key) > _MAX_KEY_CHARACTERS:
            raise ValueError(f"settings and name must fit in {_MAX_KEY_CHARACTERS} characters")

    @property
    def assignments(self) -> list[str]:
        """Its settings in order of name, each as in loss.heatmap_weight=1."""
        return sorted(
            f"{section}.{name}={value}"
            for section, values in self.settings.items()
            for name, value in values.items()
        )

    @property
    def key(self) -> str:
        """All that sets it apart, with hyphens for what DVC would take for separators."""
        parts = [self.name, *self.assignments]
        if self.keeps_start:
            parts.append("keeps_start")
        if self.repeat:
            parts.append(f"repeat={self.repeat}")
        return re.sub(r"\W", "-", "-".join(parts), flags=re.ASCII)


@dataclass(frozen=True)
class Loss(Section):
    """The terms of the training loss."""

    learns_kappa: bool
    heatmap_weight: float = bounded(ge=0)
    radius_weight: float = bounded(ge=0)
    gaze_weight: float = bounded(gt=0)
    landmark_weight: float = bounded(ge=0)
    group_weight: float = bounded(ge=0)
    head_pose_weight: float = bounded(ge=0)
    heatmap_sigma_px: float = bounded(ge=1, le=32)


@dataclass(frozen=True)
class Augment(Section):
    """The upper bound of each random change to a training image."""

    shift_px: float = bounded(ge=0, le=16)
    scale: float = bounded(ge=0, le=0.5)
    rotation_deg: float = bounded(ge=0, le=45)
    blur_px: float = bounded(ge=0, le=4)
    downscale: float = bounded(ge=1, le=8)
    brightness: float = bounded(ge=0, le=1)
    contrast: float = bounded(ge=0, lt=1)
    lines: int = bounded(ge=0, le=10)
    blend: float = bounded(ge=0, le=0.5)
    redirect_deg: float = bounded(ge=0, le=30)
    camera: bool = bounded()


@dataclass(frozen=True)
class Optimise(Section):
    """The optimiser and the schedule of one training."""

    epochs: int = bounded(ge=1, le=10_000)
    batch_size: int = bounded(ge=2, le=65_536)
    optimiser: Literal["adamw", "adam", "muon"] = bounded()
    schedule: Literal["cosine", "linear", "steps", "tenths", "halving"] = bounded()
    learning_rate: float = bounded(gt=0, le=1)
    weight_decay: float = bounded(ge=0, le=1)
    averaged_share: float = bounded(ge=0, le=1)


@dataclass(frozen=True)
class Train(Optimise):
    """The training on real eyes, whose batches may hold synthetic eyes too."""

    synthetic_share: float = bounded(ge=0, lt=1)


@dataclass(frozen=True)
class Calibrate(Section):
    """The Validity Module's test of each sample."""

    validity_sigmas: float = bounded(gt=0)


@dataclass(frozen=True)
class TrainPt(Section):
    """The fine-tuning of the Person-specific Transform."""

    steps: int = bounded(ge=1, le=10_000_000)
    batch_size: int = bounded(ge=1, le=65_536)
    learning_rate: float = bounded(gt=0, le=1)
    scale: float = bounded(ge=0, le=0.4)
    rotation_deg: float = bounded(ge=0, le=45)
    shear: float = bounded(ge=0, le=0.5)
    shift: float = bounded(ge=0, le=0.5)
    noise: float = bounded(ge=0, le=0.5)


@dataclass(frozen=True)
class Transform(Section):
    """The conditions under which the default refinement method corrects an eye."""

    min_history: int = bounded(ge=2)
    min_gain: float = bounded(ge=0, le=1)


@dataclass(frozen=True)
class Evaluate(Section):
    """What the report shows."""

    real_eyes_in_report: bool


@dataclass(frozen=True)
class Gate(Section):
    """The condition under which a new model replaces the champion."""

    tolerance_deg: float = bounded(ge=0)


@dataclass(frozen=True)
class Tracking(Section):
    """Where MLflow records the runs."""

    uri: str
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(https?://[^@\s]+)?", self.uri):
            raise ValueError(
                "uri must be empty or an http(s) address. Give a password in "
                "MLFLOW_TRACKING_PASSWORD, since params go to git"
            )
        if not re.fullmatch(r"[\w-]{1,100}", self.name, re.ASCII):
            raise ValueError("name must be letters, digits, _ and -")


@dataclass(frozen=True)
class Ship(Section):
    """A model that is made of the pretrained network alone."""

    tuning_people: list[str]

    def __post_init__(self) -> None:
        if not self.tuning_people:
            raise ValueError("tuning_people must name someone")


@dataclass(frozen=True)
class Params(Section):
    """The whole of `params.yaml`."""

    preset: Literal["quick", "full", "imagenet", "paper", "shipped"]
    compute: Compute
    normalize: Normalize
    split: Split
    synthesize: Synthesize
    model: Model
    loss: Loss
    augment: Augment
    pretrain: Optimise
    train: Train
    calibrate: Calibrate
    train_pt: TrainPt
    transform: Transform
    evaluate: Evaluate
    gate: Gate
    tracking: Tracking
    parallel: str
    ablation: dict[str, AblationModel]
    train_on: dict[str, OtherDataset]
    test_on: dict[str, OtherDataset]
    leaderboards: list[str]
    ship: dict[str, Ship]
    seed: int = bounded(ge=0, lt=2**32)

    @property
    def data_paths(self) -> list[str]:
        """The folders from which the pipeline reads data."""
        others = (*self.train_on.values(), *self.test_on.values())
        return [self.normalize.path, self.synthesize.path, *(other.path for other in others)]

    @property
    def own_model(self) -> AblationModel:
        """The workspace's own model, as the ablation sees it."""
        return AblationModel(self.model.name, MODELS_PATH, keeps_start=self.model.starts_from_model)

    @property
    def compared_models(self) -> dict[str, AblationModel]:
        """The ablation's models by their keys, and the workspace's own under the empty key."""
        others = {key: model for key, model in self.ablation.items() if model != self.own_model}
        return {**others, "": self.own_model}

    def for_model(self, model: AblationModel) -> "Params":
        """Return the params with the settings, start and seed of one of the ablation's models."""
        settings = dict(model.settings)
        if self.model.starts_from_model and not model.keeps_start:
            no_start = {"initial_weights": "random", "initial_path": SHIPPED_PATH}
            settings["model"] = settings.get("model", {}) | no_start
        sections = {
            section: replace(getattr(self, section), **values)
            for section, values in settings.items()
        }
        return replace(self, seed=(self.seed + model.repeat) % 2**32, **sections)

    def __post_init__(self) -> None:
        for key, model in self.ablation.items():
            if key != model.key:
                raise ValueError(f"ablation.{key} must be called {model.key}")
        if not re.fullmatch(r"none|local|ray|auto|ray://\S+", self.parallel):
            raise ValueError("parallel must be none, local, ray, auto or ray://HOST:PORT")
        if 2 * self.compute.devices > min(self.pretrain.batch_size, self.train.batch_size):
            raise ValueError("each of compute.devices needs two samples of a batch or more")
        self._check_patch()
        for key in (*self.train_on, *self.test_on, *self.ship):
            if not re.fullmatch(r"[A-Za-z][\w-]*", key, re.ASCII):
                raise ValueError(f"the key {key!r} must be letters, digits, _ and -")
        if self.synthesize.source == "mesh" and not self.augment.camera:
            raise ValueError("augment.camera must be true, since the mesh renderer has no camera")
        if self.ship and (self.model.initial_weights != "random" or self.normalize.patch != "eye"):
            raise ValueError("ship needs grey eyes and model.initial_weights: random")
        if self.leaderboards not in ([], [self.normalize.dataset]):
            raise ValueError(f"leaderboards must be [] or [{self.normalize.dataset}]")

    def _check_patch(self) -> None:
        """Refuse a model or an augmentation that needs another kind of patch."""
        patch = self.normalize.patch
        for name in (self.model.name, *(model.name for model in self.ablation.values())):
            if name in DESIGNS and DESIGNS[name].patch != patch:
                raise ValueError(
                    f"{name} reads {DESIGNS[name].patch} patches, and normalize.patch is {patch}"
                )
        if self.augment.camera and patch != "eye":
            raise ValueError("augment.camera must be false, since it simulates only grey eyes")
        if self.augment.redirect_deg and patch != "eye":
            raise ValueError("augment.redirect_deg must be 0, since it warps only grey eyes")
