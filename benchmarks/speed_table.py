"""Print the tables of speed and of growth in docs/results.md, a row at a time."""

import argparse
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from commands import RELEASE, ROOT, Usage, call, measure, unpack_release

_SHORT_ROUNDS = 3  # a command of a second or two is timed this often, and the median is taken
_TINY_RUN = {
    "normalize.demo_people": 10,
    "normalize.demo_frames": 20,
    "synthesize.count": 200,
    "model.width": 4,
    "pretrain.epochs": 2,
    "train.epochs": 2,
    "train_pt.steps": 5,
}
_SPEED_HEADER = ("Work", "Measured", "Baseline", "Ratio", "Peak memory")
_GROWTH_HEADER = ("Work", "Sizes", "Time", "Growth", "Peak memory", "Growth")

Row = tuple[str, ...]


@dataclass(frozen=True)
class Bench:
    """The folders that the rows share, and whether their inputs are cut to a trial's size."""

    scratch: Path
    data: Path
    is_trial: bool

    def size(self, full: int, trial: int) -> int:
        return trial if self.is_trial else full

    def release(self) -> Path:
        folder = self.scratch / "release"
        return folder if folder.exists() else unpack_release(folder)

    def full_model(self) -> Path:
        """Return a `full` model's folder, which has been used once."""
        folder = self.scratch / "full"
        if not folder.exists():
            call("workloads.write_full_model", folder)
            self.predict(self.data / "faces/portrait.jpg", "--model", folder)
        return folder

    def clip(self, frames: int, loops: int) -> Path:
        path = self.scratch / f"{frames}x{loops}.mp4"
        call("workloads.write_looped", self.data / "faces/party.mp4", path, frames, loops)
        return path

    def log(self, rows: int, people: int = 50) -> Path:
        path = self.scratch / f"{rows}x{people}.csv"
        if not path.exists():
            call("workloads.write_log", path, rows, people)
        return path

    def predict(self, *arguments: object) -> Usage:
        return measure("gazeline", "predict", *arguments, "-o", self.scratch / "out.csv", "--force")

    def refine(self, *arguments: object, tree: Path = ROOT) -> Usage:
        output = ("-o", self.scratch / "out.csv", "--force")
        return measure("gazeline", "refine", *arguments, *output, tree=tree)

    def in_turns(self, *commands: Callable[[], Usage]) -> list[Usage]:
        """Return each command's median round. They take turns, so that a busy moment slows all."""
        rounds = [[run() for run in commands] for _ in range(self.size(_SHORT_ROUNDS, 1))]
        usages = zip(*rounds, strict=True)
        return [sorted(each, key=lambda usage: usage.wall_s)[len(each) // 2] for each in usages]


def ratio_row(work: str, taken_s: float, baseline: str, baseline_s: float, usage: Usage) -> Row:
    ratio = f"{taken_s / baseline_s:.2f}× the time"
    against = f"{baseline}: {baseline_s:.2f} s"
    return work, f"{taken_s:.2f} s", against, ratio, f"{usage.peak_gb:.2f} GB"


def video(bench: Bench) -> Iterator[Row]:
    source = bench.clip(12, 1) if bench.is_trial else bench.data / "faces/party.mp4"
    length_s = float(call("workloads.print_length_s", source).output)
    models = {"the shipped model": (), "a `full` model's folder": ("--model", bench.full_model())}
    for name, options in models.items():
        usage = bench.predict(source, *options)
        yield (
            f"`predict` on a video, with {name}",
            f"{usage.wall_s:.2f} s",
            f"Playing it: {length_s:.2f} s",
            f"{length_s / usage.wall_s:.2f}× the speed",
            f"{usage.peak_gb:.2f} GB",
        )


def photograph(bench: Bench) -> Iterator[Row]:
    picture, exported = bench.data / "faces/portrait.jpg", bench.scratch / "full.onnx"
    measure("gazeline", "export", bench.full_model(), "-o", exported)
    folder, onnx = bench.in_turns(
        lambda: bench.predict(picture, "--model", bench.full_model()),
        lambda: bench.predict(picture, "--model", exported),
    )
    work = "`predict` on a photograph, with a model's folder"
    yield ratio_row(work, folder.wall_s, "Its ONNX file", onnx.wall_s, folder)


def refine_large(bench: Bench) -> Iterator[Row]:
    rows = bench.size(1_000_000, 10_000)
    log = bench.log(rows)
    ours, plain = bench.in_turns(
        lambda: bench.refine(log),
        lambda: call("workloads.centre_with_polars", log, bench.scratch / "out.csv"),
    )
    work = f"`refine` on {rows:,} CSV rows, in CPU time"
    yield ratio_row(work, ours.cpu_s, "Centring in polars", plain.cpu_s, ours)


def refine_small(bench: Bench) -> Iterator[Row]:
    log = bench.log(8000, people=8)
    ours, released = bench.in_turns(
        lambda: bench.refine(log), lambda: bench.refine(log, tree=bench.release())
    )
    work = "`refine` on 8,000 rows, in CPU time"
    yield ratio_row(work, ours.cpu_s, RELEASE, released.cpu_s, ours)


def training(bench: Bench) -> Iterator[Row]:
    sizes = ("--width", 4, "--steps", 1, "--rounds", 1) if bench.is_trial else ()
    usage = measure("python", ROOT / "benchmarks/speed.py", *sizes)
    plain, *_, best = re.findall(r", (\w+): (\d+ images/s) .*, ([\d.]+×)", usage.output)
    precision, rate, ratio = best
    yield (
        f"Training ResNet-18, in {precision}",
        rate,
        f"The plain loop: {plain[1]}",
        f"{ratio} the speed",
        f"{usage.peak_gb:.2f} GB",
    )


def pipeline(bench: Bench) -> Iterator[Row]:
    folds, workspace = bench.size(5, 2), bench.scratch / "run"
    added = _overhead(workspace, folds, ROOT)
    idle, repro = bench.in_turns(
        lambda: measure("gazeline", "run", cwd=workspace),
        lambda: measure("dvc", "repro", cwd=workspace),
    )
    work = f"`run` with nothing to do, which answers after {idle.first_line_s:.2f} s"
    yield ratio_row(work, idle.wall_s, "`dvc repro`", repro.wall_s, idle)
    released = _overhead(bench.scratch / "released-run", folds, bench.release())
    work = f"What DVC, Prefect, MLflow and process starts add to {folds} tiny folds"
    yield ratio_row(work, added.wall_s, RELEASE, released.wall_s, added)
    yield ratio_row("The same, in CPU time", added.cpu_s, RELEASE, released.cpu_s, added)


def _overhead(workspace: Path, folds: int, tree: Path) -> Usage:
    """Return a tiny run's usage, less the time that its work takes in one process."""
    changes = [f"--set={key}={value}" for key, value in _TINY_RUN.items()]
    measure("gazeline", "init", workspace, tree=tree)
    plain = shutil.copytree(workspace, f"{workspace}-plain", symlinks=True)
    whole = measure(
        "gazeline", "run", f"--set=split.folds={folds}", *changes, cwd=workspace, tree=tree
    )
    shutil.copy(workspace / "params.yaml", plain)
    work = call("overhead.without_engines", cwd=plain, tree=tree)
    return replace(whole, wall_s=whole.wall_s - work.wall_s, cpu_s=whole.cpu_s - work.cpu_s)


def columbia(bench: Bench) -> Iterator[Row]:
    dataset = ("--dataset", "columbia", "--data", bench.data / "columbia", "--preset", "quick")
    short = ("synthesize.count=40", "model.width=4", "pretrain.epochs=1", "train.epochs=1")
    changes = [f"--set={change}" for change in short if bench.is_trial]
    usages, errors_deg = [], []
    for name, tree in (("columbia", ROOT), ("released-columbia", bench.release())):
        workspace = bench.scratch / name
        measure("gazeline", "init", workspace, *dataset, tree=tree)
        usages.append(measure("gazeline", "run", *changes, cwd=workspace, tree=tree))
        metrics = json.loads((workspace / "reports/metrics.json").read_bytes())
        errors_deg.append(metrics["error_deg"]["initial"])
    work = f"Columbia `quick`, to an error of {errors_deg[0]:.2f}°"
    baseline = f"{RELEASE}, to {errors_deg[1]:.2f}°"
    yield ratio_row(work, usages[0].wall_s, baseline, usages[1].wall_s, usages[0])


def growth_row(work: str, size: int, unit: str, run: Callable[[int], Usage]) -> Row:
    small, large = run(size), run(10 * size)
    return (
        work,
        f"{size:,} and {10 * size:,} {unit}",
        f"{small.wall_s:.1f} s, {large.wall_s:.1f} s",
        f"{large.wall_s / small.wall_s:.1f}×",
        f"{small.peak_gb:.2f} GB, {large.peak_gb:.2f} GB",
        f"{large.peak_gb / small.peak_gb:.2f}×",
    )


def video_growth(bench: Bench) -> Iterator[Row]:
    clip_frames = bench.size(75, 2)

    def run(frames: int) -> Usage:
        return bench.predict(bench.clip(clip_frames, frames // clip_frames))

    yield growth_row("`predict` on a video", clip_frames, "frames", run)


def picture_growth(bench: Bench) -> Iterator[Row]:
    def run(count: int) -> Usage:
        folder = bench.scratch / f"{count}-pictures"
        folder.mkdir()
        for number in range(count):
            shutil.copyfile(bench.data / "faces/portrait.jpg", folder / f"{number}.jpg")
        return bench.predict(folder)

    yield growth_row("`predict` on a folder", bench.size(10, 1), "pictures", run)


def dataset_growth(bench: Bench) -> Iterator[Row]:
    def run(samples: int) -> Usage:
        folder = bench.scratch / f"{samples}-samples"
        call("scale.write_days", folder, samples)
        usage = call("scale.normalise_and_train", folder)
        return replace(usage, peak_gb=float(usage.output.split()[-1]))

    yield growth_row("Normalising, and an epoch", bench.size(3000, 500), "samples", run)


def refine_growth(bench: Bench) -> Iterator[Row]:
    size = bench.size(200_000, 1000)
    yield growth_row("`refine`", size, "rows", lambda rows: bench.refine(bench.log(rows)))


def evaluate_growth(bench: Bench) -> Iterator[Row]:
    def run(rows: int) -> Usage:
        return measure("gazeline", "evaluate", bench.log(rows))

    yield growth_row("`evaluate`", bench.size(200_000, 1000), "rows", run)


def report_growth(bench: Bench) -> Iterator[Row]:
    people, rows_each = bench.size(3, 2), bench.size(4000, 100)
    report = ("--report", bench.scratch / "report.html")

    def refine(count: int) -> Usage:
        return bench.refine(bench.log(count * rows_each, count), *report)

    def evaluate(count: int) -> Usage:
        log = bench.log(count * rows_each, count)
        return measure("gazeline", "evaluate", log, *report, "--force")

    yield growth_row("`refine --report`", people, "people", refine)
    yield growth_row("`evaluate --report`", people, "people", evaluate)


_TABLES = {
    _SPEED_HEADER: (video, photograph, refine_large, refine_small, training, pipeline, columbia),
    _GROWTH_HEADER: (
        video_growth,
        picture_growth,
        dataset_growth,
        refine_growth,
        evaluate_growth,
        report_growth,
    ),
}


def show(row: Row) -> None:
    print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    names = [rows.__name__ for table in _TABLES.values() for rows in table]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"any of {', '.join(names)}; by default, all but columbia"
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared/data",
        help="a folder with faces/party.mp4, faces/portrait.jpg and columbia",
    )
    parser.add_argument("--trial", action="store_true", help="only try each row, on tiny inputs")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"No row is named {', '.join(sorted(unknown))}.")
    chosen = set(arguments.names) or set(names) - {"columbia"}

    face_model = arguments.data.resolve() / "faces/face_landmarker.task"
    if face_model.exists():
        os.environ.setdefault("GAZELINE_FACE_MODEL", str(face_model))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile gazeline
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.data.resolve(), arguments.trial)
        for header, table in _TABLES.items():
            wanted = [rows for rows in table if rows.__name__ in chosen]
            if wanted:
                show(header)
                print(f"|{'---|' * len(header)}")
                for rows in wanted:
                    for row in rows(bench):
                        show(row)
                print()


if __name__ == "__main__":
    main()
