"""Small datasets in their native layouts, from rendered eyes of known gaze.

The geometry here is written from the datasets' own descriptions, and uses none of gazeline's. Each
writer returns what a reader should find.
"""

import json
import zipfile
from functools import cache
from typing import NamedTuple

import av
import cv2
import h5py
import numpy as np
from scipy.io import savemat

from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose

FRAMES = 6
K = np.array([[1400.0, 0, 325], [0, 1400, 236], [0, 0, 1]])
FACE = np.array(
    [
        *([-45.097, -0.484, 2.397], [-21.313, 0.484, -2.397], [21.313, 0.484, -2.397]),
        *([45.097, -0.484, 2.397], [-26.3, 68.595, 0], [26.3, 68.595, 0]),
    ]
)
# The screen faces the person, so its x runs against the camera's.
SCREEN_R = cv2.Rodrigues(np.array([0.06, 0, 0]))[0] @ np.diag([-1.0, 1, -1])
SCREEN_T = np.array([276.0, 10, 2])
SCREEN_PX, SCREEN_MM = np.array([1920, 1080]), np.array([553.0, 311.0])
TINT = np.array([1, 0.8, 0.6])  # RGB


class Truth(NamedTuple):
    person: str
    eye: str | None
    gaze_deg: np.ndarray
    picture: np.ndarray  # grey, as the patch should look
    point_px: np.ndarray | None = None


def vector(angles_deg):
    pitch, yaw = np.radians(angles_deg)
    return -np.array([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)])


def angles(direction):
    x, y, z = direction / np.linalg.norm(direction)
    return np.degrees([np.arcsin(-y), np.arctan2(-x, -z)])


@cache
def eye(side, pitch_deg, yaw_deg):
    """96×64, at 2.56 px a millimetre. The two sides have different looks."""
    rng, sign = np.random.default_rng(side == "left"), 1 if side == "left" else -1
    pose = Pose(np.array([pitch_deg, sign * yaw_deg]), np.zeros(2), 1, np.zeros(2))
    return render(Look.random(rng), pose, Light.random(rng), rng).patch[:, ::sign].copy()


def pasted(picture, size_px, px_per_mm, at_mm=(0, 0), border=cv2.BORDER_REPLICATE):
    scale = px_per_mm / 2.56
    shift = (
        (np.array(size_px) - 1) / 2 + np.multiply(at_mm, px_per_mm) - scale * np.array([47.5, 31.5])
    )
    return cv2.warpAffine(picture, np.c_[scale * np.eye(2), shift], size_px, borderMode=border)


def face(gaze_deg):
    parts = [
        pasted(eye(side, *gaze_deg), (224, 224), 1.6, (x_mm, -23), cv2.BORDER_CONSTANT)
        for side, x_mm in (("right", -33), ("left", 33))
    ]
    return np.maximum(*parts)


def rgb(picture):
    return (picture[..., None] * TINT).astype(np.uint8)


def gazes(seed, count=FRAMES):
    return np.random.default_rng(seed).uniform([-18, -20], [4, 20], (count, 2)).round(1)


def save_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image if image.ndim == 2 else image[..., ::-1])[1])


def save_text(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def save_mat(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, content, do_compression=True)


def words(*values, between=" "):
    return between.join(f"{value:.6f}" for value in np.concatenate([np.ravel(x) for x in values]))


class Scene:
    """A head before the camera `K`, looking at a point on the screen."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.turn, self.place = (
            rng.uniform(-0.2, 0.2, 3),
            rng.uniform([-40, -30, 470], [40, 10, 560]),
        )
        self.head = cv2.Rodrigues(self.turn)[0]
        self.points = FACE @ self.head.T + self.place
        self.centres = {"right": self.points[:2].mean(0), "left": self.points[2:4].mean(0)}
        self.centres[None] = self.points.mean(0)
        self.point_px = rng.uniform(0.15, 0.85, 2) * SCREEN_PX
        self.target = SCREEN_R @ [*self.point_px * SCREEN_MM / SCREEN_PX, 0] + SCREEN_T
        self.landmarks_px = (self.points @ K.T)[:, :2] / self.points[:, 2:]

    def rotation(self, side):
        z = self.centres[side] / np.linalg.norm(self.centres[side])
        y = np.cross(z, self.head[:, 0]) / np.linalg.norm(np.cross(z, self.head[:, 0]))
        return np.array([np.cross(y, z), y, z])

    def scaling(self, side):
        return np.diag([1, 1, 600 / np.linalg.norm(self.centres[side])])

    def warp(self, side, px_per_mm, size_px):
        focal_px, (x_px, y_px) = 600 * px_per_mm, (np.array(size_px) - 1) / 2
        virtual = np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]])
        return virtual @ self.scaling(side) @ self.rotation(side) @ np.linalg.inv(K)

    def gaze_deg(self, side, scaled=False):
        direction = self.rotation(side) @ (self.target - self.centres[side])
        return angles(self.scaling(side) @ direction if scaled else direction)

    def picture(self, side):
        if side is None:
            return cv2.warpPerspective(self.frame(), self.warp(None, 1.6, (224, 224)), (224, 224))
        return eye(side, *self.gaze_deg(side))

    def frame(self):
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        parts = [
            cv2.warpPerspective(
                self.picture(side), self.warp(side, 2.56, (96, 64)), (640, 480), None, flags
            )
            for side in ("left", "right")
        ]
        return np.maximum(*parts)

    def truth(self, person, side, scaled=False):
        return Truth(person, side, self.gaze_deg(side, scaled), self.picture(side), self.point_px)


def write_calibration(folder):
    save_mat(folder / "Calibration/Camera.mat", {"cameraMatrix": K, "distCoeffs": np.zeros((1, 5))})
    pose = {"rvects": cv2.Rodrigues(SCREEN_R)[0], "tvecs": SCREEN_T[:, None]}
    save_mat(folder / "Calibration/monitorPose.mat", pose)
    size = {"width_pixel": 1920, "height_pixel": 1080, "width_mm": 553.0, "height_mm": 311.0}
    save_mat(folder / "Calibration/screenSize.mat", size)


def mpiigaze(folder, people=3):
    """Normalized, with a day of one sample, and lists that skip a sample and repeat another."""
    truths = []
    for number in range(people):
        person, lines = f"p{number:02d}", []
        for day, days_deg in (("day01", gazes(number)), ("day02", gazes(9, 1))):
            names = [f"{3 * row + 1:04d}.jpg" for row in range(len(days_deg))]
            data = {
                side: {
                    "image": np.array([pasted(eye(side, *x), (60, 36), 1.6) for x in days_deg]),
                    "gaze": np.array([vector(x) for x in days_deg]),
                    "pose": np.tile([0, 0.2, 0], (len(days_deg), 1)),
                }
                for side in ("left", "right")
            }
            content = {"data": data, "filenames": np.array(names, object)[:, None]}
            save_mat(folder / f"Data/Normalized/{person}/{day}.mat", content)
            listed = [(row, side) for row in range(len(names)) for side in data]
            for row, side in [*listed[1:], listed[-1]]:
                lines.append(f"{day}/{names[row]} {side}")
                truths.append(Truth(person, side, days_deg[row], eye(side, *days_deg[row])))
        save_text(folder / f"Evaluation Subset/sample list for eye image/{person}.txt", lines[::-1])
    return truths


def mpiigaze_original(folder, people=3, scaled=True):
    truths = []
    for number in range(people):
        home, lines = folder / f"Data/Original/p{number:02d}", []
        write_calibration(home)
        for row, scene in enumerate(map(Scene, range(10 * number, 10 * number + FRAMES)), 1):
            save_image(home / f"day01/{row:04d}.jpg", rgb(scene.frame()))
            pose = (scene.target, scene.turn, scene.place)
            lines.append(
                words(np.zeros(24), scene.point_px, *pose, *list(scene.centres.values())[:2])
            )
            truths += [scene.truth(home.name, side, scaled) for side in ("left", "right")]
        save_text(home / "day01/annotation.txt", lines)
    return truths


def mpiifacegaze(folder, people=3, sides=(None,)):
    truths = []
    for number in range(people):
        home, lines = folder / f"p{number:02d}", []
        write_calibration(home)
        for row, scene in enumerate(map(Scene, range(10 * number, 10 * number + FRAMES)), 1):
            save_image(home / f"day03/{row:04d}.jpg", rgb(scene.frame()))
            pose = (scene.turn, scene.place, scene.centres[None], scene.target)
            lines.append(
                f"day03/{row:04d}.jpg {words(scene.point_px, scene.landmarks_px, *pose)} left"
            )
            truths += [scene.truth(home.name, side) for side in sides]
        save_text(home / f"{home.name}.txt", lines)
    return truths


def mpiifacegaze_normalized(folder, people=3, sign=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(people):
        with h5py.File(folder / f"p{number:02d}.mat", "w") as file:
            images = [cv2.resize(rgb(face(x)), (448, 448))[..., ::-1] for x in gazes(number)]
            file["Data/data"] = np.array(images, np.float32).transpose(0, 3, 1, 2)
            file["Data/label"] = np.pad(sign * np.radians(gazes(number)), ((0, 0), (0, 14)))
    return [Truth(f"p{n:02d}", None, x, face(x)) for n in range(people) for x in gazes(n)]


def utmultiview(folder, people=3):
    truths = []
    for number, kind, side in np.ndindex(people, 2, 2):
        person, name = f"s{number:02d}", ["left", "right"][side]
        stem, own_deg = (
            folder / person / ["test", "synth"][kind] / f"000_{name}",
            gazes(number + 5 * kind, 11),
        )
        rows = (words(vector(x), [0, 0.2, 0], [0, 0, 600], between=",") for x in own_deg)
        save_text(stem.with_suffix(".csv"), rows)
        with zipfile.ZipFile(stem.with_suffix(".zip"), "w") as archive:
            archive.writestr("__MACOSX/._3.bmp", "litter")
            for row in sorted(range(11), key=str):
                image = pasted(eye(name, *own_deg[row]), (60, 36), 1.6)
                archive.writestr(f"{row}.bmp", cv2.imencode(".bmp", image)[1].tobytes())
        truths += [Truth(person, name, x, eye(name, *x)) for x in own_deg]
    return truths


def save_video(path, frames):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", 30, {"qmin": "1", "qmax": "2"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in [*(av.VideoFrame.from_ndarray(x, "rgb24") for x in frames), None]:
            video.mux(stream.encode(frame))


def eve(folder, people=3, sides=("left", "right")):
    """Its last person is in the test split. In each clip, the second kept frame is invalid."""
    truths = []
    names = [f"train{n + 1:02d}" for n in range(people - 1)] + ["val01", "test01"]
    for number, person in enumerate(names):
        (folder / person / "step001_eye_tracker_calibration").mkdir(parents=True)
        (folder / person / "step001_eye_tracker_calibration/basler.h5").write_text("not read")
        for camera, step in (("basler", 6), ("webcam_c", 3)):
            stem = folder / person / "step007_image_MIT-i2267703789" / camera
            kept = [Scene(100 * number + 10 * step + row) for row in range(FRAMES)]
            # The frames between those at 10 Hz show something else.
            scenes = [
                kept[n // step] if n % step == 0 else Scene(0) for n in range(step * FRAMES - 1)
            ]
            _eve_clip(stem, scenes, np.arange(len(scenes)) != step, labelled=person != "test01")
            labelled = [] if person == "test01" else kept[:1] + kept[2:]
            truths += [scene.truth(person, side) for scene in labelled for side in sides]
    return truths


def _eve_clip(stem, scenes, valid, labelled):
    save_text(
        stem.with_suffix(".timestamps.txt"),
        (1560000000123456789 + 10**7 * n for n in range(len(scenes))),
    )
    eyes = [
        np.hstack([pasted(x.picture(side), (128, 128), 3.4) for side in ("right", "left")])
        for x in scenes
    ]
    save_video(stem.with_name(f"{stem.name}_eyes.mp4"), list(map(rgb, eyes)))
    faces = [
        cv2.warpPerspective(x.frame(), x.warp(None, 2, (256, 256)), (256, 256)) for x in scenes
    ]
    save_video(stem.with_name(f"{stem.name}_face.mp4"), list(map(rgb, faces)))
    with h5py.File(stem.with_suffix(".h5"), "w") as file:
        file["camera_matrix"], file["millimeters_per_pixel"] = K, SCREEN_MM / SCREEN_PX
        file["camera_transformation"] = np.vstack([np.c_[SCREEN_R, SCREEN_T], [0, 0, 0, 1]])
        for side in ("left", "right", None):
            warp = (3.4, (129, 129)) if side else (2, (257, 257))
            series = {
                "o": [x.centres[side] for x in scenes],
                "R": [x.rotation(side) for x in scenes],
                "W": [x.warp(side, *warp) for x in scenes],
                "h": np.zeros((len(scenes), 2)),
            } | ({"g_tobii": np.radians([x.gaze_deg(side) for x in scenes])} if labelled else {})
            for key, values in series.items():
                file[f"{side or 'face'}_{key}/data"] = values
                file[f"{side or 'face'}_{key}/validity"] = valid


def xgaze(folder, people=3):
    splits = {"train": range(people), "test": (87, 49)}
    for split, numbers in splits.items():
        (folder / split).mkdir(parents=True)
        for number in numbers:
            with h5py.File(folder / split / f"subject{number:04d}.h5", "w") as file:
                file["face_patch"] = [rgb(face(x))[..., ::-1] for x in gazes(number)]
                file["face_head_pose"] = np.zeros((FRAMES, 2))
                file["cam_index"] = np.arange(FRAMES)[:, None] % 2
                if split == "train":
                    file["face_gaze"] = np.radians(gazes(number))
    listed = {split: [f"subject{n:04d}.h5" for n in numbers] for split, numbers in splits.items()}
    (folder / "train_test_split.json").write_text(json.dumps(listed))
    return [Truth(f"subject{n:04d}", None, x, face(x)) for n in range(people) for x in gazes(n)]


def gazehub(folder, people=3, faces=False, scaled=True, mirrors=True):
    """As in MPIIFaceGaze's lists, each face is there twice, once for each eye."""
    truths = []
    for number in range(people):
        person = f"p{number:02d}"
        lines = [
            f"{'Face' if faces else 'Image'} Origin WhichEye 3DGaze 3DHead 2DGaze 2DHead Rmat Smat"
        ]
        for row in range(1, FRAMES + 1):
            origin = (row + 1) // 2 if faces else row
            gaze_deg = gazes(number)[origin - 1]
            side, zoom = "left" if row % 2 else "right", np.array([1, 1, 1.2])
            image = rgb(face(gaze_deg)) if faces else pasted(eye(side, *gaze_deg), (60, 36), 1.6)
            label, sign = vector(gaze_deg) * zoom, -1 if side == "right" and mirrors else 1
            save_image(folder / f"Image/{person}/{row}.jpg", image[:, ::sign])
            stored = label * [sign, 1, 1] / np.linalg.norm(label)
            vectors = (stored, [0, 0, 0], np.radians(angles(stored))[::-1], [0, 0], [0, 0, 0], zoom)
            fields = " ".join(words(x, between=",") for x in vectors)
            lines.append(f"{person}\\{row}.jpg day01\\{origin:04d}.jpg {side} {fields}")
            picture = face(gaze_deg) if faces else eye(side, *gaze_deg)
            truths.append(
                Truth(
                    person, None if faces else side, angles(label) if scaled else gaze_deg, picture
                )
            )
        save_text(folder / f"Label/{person}.label", lines)
    return truths


def gazehub_utmultiview(folder, people=3, labels="labeldata", images="rawdata"):
    """Left eyes only, with a label file for each person and kind of view."""
    truths = []
    for number, kind in np.ndindex(people, 2):
        person, views = f"s{number:02d}", ["test", "synth"][kind]
        lines = ["Image Origin WhichEye 3DGaze 3DHead"]
        for row, gaze_deg in enumerate(gazes(number + 5 * kind)):
            picture = eye("left", *gaze_deg)
            save_image(
                folder / images / person / views / f"{row}.jpg", pasted(picture, (60, 36), 1.6)
            )
            gaze = words(vector(gaze_deg), between=",")
            lines.append(f"{person}\\{views}\\{row}.jpg 0_{row}.bmp left {gaze} 0,0,0")
            truths.append(Truth(person, "left", gaze_deg, picture))
        save_text(folder / labels / views / f"{person}.label", lines)
    return truths


def columbia(folder, people=3):
    """In colour, at five pixels a millimetre."""
    ends = [
        f"{side}_EYE_{end}_{axis}"
        for side in ("RIGHT", "LEFT")
        for end in ("IN", "OUT")
        for axis in "XY"
    ]
    truths, lines = [], [",".join(["IMAGE", *ends])]
    for number, up_deg, right_deg in (
        (n, v, h) for n in range(people) for v in (-10, 10) for h in (-15, 5, 10)
    ):
        person, places = f"{number + 1:04d}", (("right", -31.5), ("left", 31.5))
        name, pictures = (
            f"{person}_2m_0P_{up_deg}V_{right_deg}H",
            [eye(side, up_deg, -right_deg) for side, _ in places],
        )
        parts = (
            pasted(x, (900, 600), 5, (at, 0), cv2.BORDER_CONSTANT)
            for x, (_, at) in zip(pictures, places, strict=True)
        )
        save_image(folder / person / f"{name}.jpg", rgb(np.maximum(*parts)))
        corners_px = [(449.5 + 5 * x_mm, 299.5) for x_mm in (-19.5, -43.5, 19.5, 43.5)]
        lines.append(f"{name},{words(corners_px, between=',')}")
        truths += [
            Truth(person, side, np.array([up_deg, -right_deg]), x)
            for x, (side, _) in zip(pictures, places, strict=True)
        ]
    save_text(folder / "eye_corner_locations.csv", lines)
    return truths


def frames(folder, people=3, landmarks=6):
    """A `table` of whole frames, whose directions are in the camera's frame."""
    points = ["right_outer", "right_inner", "left_inner", "left_outer", "mouth_right", "mouth_left"]
    columns = [f"{point}_{axis}_px" for point in points[:landmarks] for axis in "xy"]
    truths, lines = [], [",".join(["image,person,target_x_mm,target_y_mm,target_z_mm", *columns])]
    for number, row in np.ndindex(people, FRAMES):
        scene, name = Scene(10 * number + row), f"frames/{number}-{row}.png"
        save_image(folder / name, rgb(scene.frame()))
        lines.append(
            f"{name},00{number},{words(scene.target, scene.landmarks_px[:landmarks], between=',')}"
        )
        truths += [
            Truth(
                f"00{number}", side, angles(scene.target - scene.centres[side]), scene.picture(side)
            )
            for side in ("left", "right")
        ]
    save_text(folder / "samples.csv", lines)
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("camera_matrix", K)
    (folder / "camera.yaml").write_text(storage.releaseAndGetString())
    return truths


# Each layout's writer, and the name of its reader.
LAYOUTS = {
    "columbia": (columbia, "columbia"),
    "eve": (eve, "eve"),
    "frames": (frames, "table"),
    "gazehub": (gazehub, "gazehub"),
    "gazehub_utmultiview": (gazehub_utmultiview, "gazehub"),
    "mpiifacegaze": (mpiifacegaze, "mpiifacegaze"),
    "mpiifacegaze_normalized": (mpiifacegaze_normalized, "mpiifacegaze"),
    "mpiigaze": (mpiigaze, "mpiigaze"),
    "mpiigaze_original": (mpiigaze_original, "mpiigaze"),
    "utmultiview": (utmultiview, "utmultiview"),
    "xgaze": (xgaze, "xgaze"),
}
