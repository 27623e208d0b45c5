"""The commands that put a model to use."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gazeline.cli.options import (
    READERS,
    Force,
    OutputTable,
    Screen,
    ScreenMm,
    parse_point,
    parse_size,
)
from gazeline.errors import GazelineError
from gazeline.machine import quick_imports
from gazeline.progress import say

if TYPE_CHECKING:
    from gazeline.inference.predict import Summary
    from gazeline.inference.rig import Rig

Model = Annotated[
    str | None,
    Option(
        metavar="MODEL",
        help="A folder, an .onnx file or models:/gazeline@champion. By default, the shipped one.",
    ),
]
Camera = Annotated[
    Path | None, Option(metavar="FILE", help="The camera's calibration: .xml, .yaml or .mat.")
]
CameraAt = Annotated[
    str | None,
    Option(
        metavar="X,Y[,Z]",
        help="The camera's place, in mm right, down and forward of the screen's top left.",
    ),
]
ScreenPose = Annotated[
    Path | None, Option(metavar="FILE", help="The screen's rvec and tvec, if it is tilted.")
]
Mirrored = Annotated[bool | None, Option(help="The input is mirrored, as selfies are.")]
Person = Annotated[
    str | None, Option(metavar="NAME", help="Follow the largest face alone, under this name.")
]
AllowSynthetic = Annotated[
    bool, Option("--allow-synthetic", help="Allow the demo's model, which fails on real eyes.")
]
FaceModel = Annotated[
    Path | None,
    Option(metavar="FILE", help="A copy of face_landmarker.task, so that none is downloaded."),
]


def predict(
    sources: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="A video, a picture, a camera's number, a folder, or a wildcard of videos.",
        ),
    ],
    output: OutputTable,
    model: Model = None,
    overlay: Annotated[
        Path | None, Option(help="Draw the gaze into a video, a picture or a folder.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page of each person's data quality.")
    ] = None,
    smooth: Annotated[bool, Option("--smooth", help="Filter jitter; raw values are kept.")] = False,
    person: Person = None,
    profile: Annotated[
        Path | None, Option(metavar="FILE", help="A person's profile, from `gazeline calibrate`.")
    ] = None,
    screen: Screen = None,
    screen_mm: ScreenMm = None,
    camera: Camera = None,
    camera_at: CameraAt = None,
    screen_pose: ScreenPose = None,
    mirrored: Mirrored = None,
    allow_synthetic: AllowSynthetic = False,
    face_model: FaceModel = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help=f"INPUT is a dataset, with truth: {READERS}")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="How many videos to read at once. By default, one a core.")
    ] = None,
    force: Force = False,
) -> None:
    """Write where each face looks and, with --screen, at which point."""
    if dataset:
        of_frames = (overlay, smooth, person, profile, screen, screen_mm, camera, camera_at)
        if len(sources) > 1:
            raise GazelineError("A dataset is one folder. Give just that.")
        if any(of_frames) or screen_pose or mirrored or report or workers:
            raise GazelineError(
                "A dataset says all about its samples. Leave out the video options."
            )
        _predict_dataset(Path(sources[0]), model, dataset, output, face_model, force=force)
        return

    with quick_imports():
        from gazeline.inference.estimator import GazeEstimator
        from gazeline.inference.predict import predict
    from gazeline.storage.outputs import check_output, check_outside_stage_outputs, check_report

    check_output(output, force=force, inputs=[])  # before the seconds that a model may take to load
    if overlay:
        check_outside_stage_outputs(overlay)
    if report:
        check_report(report, force=force)
    rig = _rig(camera, screen, screen_mm, camera_at, screen_pose, mirrored=mirrored)
    estimator = GazeEstimator(
        model,
        rig,
        profile=profile,
        person=person,
        smooth=smooth,
        allow_synthetic=allow_synthetic,
        face_model=face_model,
    )
    summary = predict(sources, estimator, output, overlay=overlay, workers=workers, force=force)
    _show_summary(summary, estimator.caveat)
    if report:
        _write_report(summary, report, force=force)
    frames_text = "1 frame" if summary.frames == 1 else f"{summary.frames} frames"
    wrote = f"Wrote {frames_text} to {summary.table}"
    if summary.problem:
        raise GazelineError(f"{summary.problem} {wrote}.")
    if summary.stopped_early:
        say(f"Stopped before the end. {wrote}")
        raise KeyboardInterrupt
    say(wrote)


def calibrate(
    recording: Annotated[Path, Argument(help="A video of one person who looks at targets.")],
    output: Annotated[Path, Option("--output", "-o", help="The profile, a .json file.")],
    targets: Annotated[
        Path | None,
        Argument(help="A table with time_s, x_px and y_px. By default, NAME.targets.csv."),
    ] = None,
    model: Model = None,
    screen: Screen = None,
    screen_mm: ScreenMm = None,
    camera: Camera = None,
    camera_at: CameraAt = None,
    screen_pose: ScreenPose = None,
    mirrored: Mirrored = None,
    person: Annotated[
        str | None, Option(metavar="NAME", help="The person's name. By default, the recording's.")
    ] = None,
    allow_synthetic: AllowSynthetic = False,
    face_model: FaceModel = None,
    force: Force = False,
) -> None:
    """Fit one person to a screen, for predict's --profile."""
    from gazeline.cli.printing import show_calibration
    from gazeline.inference.calibration import calibrate

    rig = _rig(camera, screen, screen_mm, camera_at, screen_pose, mirrored=mirrored)
    _check_output(output, ".json", [Path(model)] if model else [], force=force)
    profile = calibrate(
        recording,
        targets,
        model,
        rig,
        person=person,
        allow_synthetic=allow_synthetic,
        face_model=face_model,
    )
    profile.save(output)
    show_calibration([target.model_dump() for target in profile.targets])
    say(f"{profile.rig.caveat} Wrote {output}".strip())


def export(
    output: Annotated[Path, Option("--output", "-o", help="An .onnx file.")],
    model: Annotated[
        str, Argument(help="A folder, models:/gazeline@champion or shipped.")
    ] = "shipped",
    force: Force = False,
) -> None:
    """Write a model as one ONNX file, from eye patches to directions."""
    _check_output(output, ".onnx", [], force=force)

    from gazeline.inference.export import export_model

    export_model(model, output)
    say(f"Wrote {output}")


def _show_summary(summary: Summary, caveat: str | None) -> None:
    from gazeline.cli.printing import show_faces, show_recordings

    if summary.recordings:
        show_recordings(summary.recordings)
    else:
        show_faces(summary.notes)
        if caveat:
            say(caveat)


def _write_report(summary: Summary, report: Path, *, force: bool) -> None:
    """Write the page of data quality. Its failure must not hide that the table was written."""
    from gazeline.cli.printing import show_quality
    from gazeline.evaluation.table import evaluate_table

    try:
        result = evaluate_table(summary.table, report=report, force=force)
    except (GazelineError, OSError) as error:
        summary.add_problem(f"{report} could not be written: {error}")
    else:
        show_quality(result["quality"])
        say(f"Wrote {report}")


def _predict_dataset(
    folder: Path,
    model: str | None,
    dataset: str,
    output: Path,
    face_model: Path | None,
    *,
    force: bool,
) -> None:
    from gazeline.inference.dataset import predict_dataset
    from gazeline.storage.outputs import check_output
    from gazeline.storage.tables.formats import suffix_of, write_table

    suffix_of(output)
    check_output(output, force=force, inputs=[folder])
    table = predict_dataset(folder, model, dataset, face_model=face_model)
    write_table(table, output)
    say(f"Wrote {len(table)} rows to {output}")


def _check_output(path: Path, suffix: str, inputs: list[Path], *, force: bool) -> None:
    from gazeline.storage.outputs import check_output

    if path.suffix.lower() != suffix:
        raise GazelineError(f"{path} must end in {suffix}.")
    check_output(path, force=force, inputs=inputs)


def _rig(
    camera: Path | None,
    screen: str | None,
    screen_mm: str | None,
    camera_at: str | None,
    screen_pose: Path | None,
    *,
    mirrored: bool | None,
) -> Rig:
    from gazeline.inference.rig import Rig

    return Rig.of(
        camera=camera,
        screen_px=parse_size(screen),
        screen_mm=parse_size(screen_mm),
        camera_at_mm=parse_point(camera_at),
        screen_pose=screen_pose,
        mirrored=mirrored,
    )
