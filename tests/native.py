"""Write small datasets in their native layouts, from rendered eyes of known gaze.

The geometry here is written from the datasets' own descriptions, and uses none of gazeline's. Each
writer in `LAYOUTS` returns the samples that its reader should find.
"""

import json
import zipfile
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import av
import cv2
import h5py
import numpy as np
from scipy.io import savemat

from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose

FRAMES = 6  # of each person
EYES = ("left", "right")
CAMERA_MATRIX = np.array([[1400.0, 0, 325], [0, 1400, 236], [0, 0, 1]])
FACE_MM = np.array(
    [
        [-45.097, -0.484, 2.397],
        [-21.313, 0.484, -2.397],
        [21.313, 0.484, -2.397],
        [45.097, -0.484, 2.397],
        [-26.3, 68.595, 0],
        [26.3, 68.595, 0],
    ]
)
# The screen faces the person, so its x runs against the camera's.
SCREEN_ROTATION = cv2.Rodrigues(np.array([0.06, 0, 0]))[0] @ np.diag([-1.0, 1, -1])
SCREEN_CORNER_MM = np.array([276.0, 10, 2])
SCREEN_PX, SCREEN_MM = np.array([1920, 1080]), np.array([553.0, 311.0])
TINT = np.array([1, 0.8, 0.6])  # Red is the strongest, so that swapped channels show.


class Truth(NamedTuple):
    """One sample that a reader should find. The side None stands for the face."""

    person: str
    eye: str | None
    gaze_deg: np.ndarray
    picture: np.ndarray  # grey, as the patch should look
    point_px: np.ndarray | None = None


def to_vector(angles_deg):
    pitch, yaw = np.radians(angles_deg)
    return -np.array([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)])


def to_angles(direction):
    x, y, z = direction / np.linalg.norm(direction)
    return np.degrees([np.arcsin(-y), np.arctan2(-x, -z)])


def random_gazes(seed, count=FRAMES):
    return np.random.default_rng(seed).uniform([-18, -20], [4, 20], (count, 2)).round(1)


@cache
def eye_picture(side, pitch_deg, yaw_deg):
    """Render 96×64 pixels at 2.56 a millimetre. The two sides look different."""
    rng, sign = np.random.default_rng(side == "left"), 1 if side == "left" else -1
    pose = Pose(np.array([pitch_deg, sign * yaw_deg]), np.zeros(2), 1, np.zeros(2))
    return render(Look.random(rng), pose, Light.random(rng), rng).patch[:, ::sign].copy()


def paste(eye, size_px, px_per_mm, at_mm=(0, 0), border=cv2.BORDER_REPLICATE):
    """Return an image of this size and scale, with an eye's picture `at_mm` from its middle."""
    scale = px_per_mm / 2.56
    centre_px = (np.array(size_px) - 1) / 2 + np.multiply(at_mm, px_per_mm)
    shift_px = centre_px - scale * np.array([47.5, 31.5])
    return cv2.warpAffine(eye, np.c_[scale * np.eye(2), shift_px], size_px, borderMode=border)


def small_eye(side, gaze_deg):
    """Return an eye as MPIIGaze and UT Multiview store it."""
    return paste(eye_picture(side, *gaze_deg), (60, 36), 1.6)


def both_eyes(gaze_deg, size_px, px_per_mm, x_mm, y_mm):
    """Return two eyes on black, `x_mm` to either side of the image's middle."""
    right, left = eye_picture("right", *gaze_deg), eye_picture("left", *gaze_deg)
    return np.maximum(
        paste(right, size_px, px_per_mm, (-x_mm, y_mm), cv2.BORDER_CONSTANT),
        paste(left, size_px, px_per_mm, (x_mm, y_mm), cv2.BORDER_CONSTANT),
    )


def face_picture(gaze_deg):
    return both_eyes(gaze_deg, (224, 224), 1.6, 33, -23)


def tinted(picture):
    """Return a grey picture in RGB."""
    return cv2.merge([cv2.convertScaleAbs(picture, alpha=share) for share in TINT])


def eye_truth(person, side, gaze_deg):
    return Truth(person, side, np.asarray(gaze_deg), eye_picture(side, *gaze_deg))


def face_truths(person, gazes_deg):
    return [Truth(person, None, gaze_deg, face_picture(gaze_deg)) for gaze_deg in gazes_deg]


def save_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image if image.ndim == 2 else image[..., ::-1])[1])


def save_text(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def save_mat(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, content, do_compression=True)


def save_video(path, images):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", 30, {"qmin": "1", "qmax": "2"})
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        for image in images:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        video.mux(stream.encode(None))


def as_text(*arrays, separator=" "):
    numbers = np.concatenate([np.ravel(array) for array in arrays])
    return separator.join(f"{number:.6f}" for number in numbers)


class Scene:
    """A head in front of the camera looks at a point on the screen. The side None is the face."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.head_vector = rng.uniform(-0.2, 0.2, 3)
        self.head_mm = rng.uniform([-40, -30, 470], [40, 10, 560])
        self.head_rotation = cv2.Rodrigues(self.head_vector)[0]
        points_mm = FACE_MM @ self.head_rotation.T + self.head_mm
        self.centres_mm = {
            "right": points_mm[:2].mean(0),
            "left": points_mm[2:4].mean(0),
            None: points_mm.mean(0),
        }
        self.landmarks_px = (points_mm @ CAMERA_MATRIX.T)[:, :2] / points_mm[:, 2:]
        self.point_px = rng.uniform(0.15, 0.85, 2) * SCREEN_PX
        on_screen_mm = [*self.point_px * SCREEN_MM / SCREEN_PX, 0]
        self.target_mm = SCREEN_ROTATION @ on_screen_mm + SCREEN_CORNER_MM

    def rotation(self, side):
        z = self.centres_mm[side] / np.linalg.norm(self.centres_mm[side])
        y = np.cross(z, self.head_rotation[:, 0])
        y /= np.linalg.norm(y)
        return np.array([np.cross(y, z), y, z])

    def scaling(self, side):
        return np.diag([1, 1, 600 / np.linalg.norm(self.centres_mm[side])])

    def warp(self, side, px_per_mm, size_px):
        focal_px, (x_px, y_px) = 600 * px_per_mm, (np.array(size_px) - 1) / 2
        virtual = np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]])
        return virtual @ self.scaling(side) @ self.rotation(side) @ np.linalg.inv(CAMERA_MATRIX)

    def gaze_deg(self, side, scaled=False):
        direction = self.rotation(side) @ (self.target_mm - self.centres_mm[side])
        return to_angles(self.scaling(side) @ direction if scaled else direction)

    def picture(self, side):
        if side is None:
            return cv2.warpPerspective(self.frame, self.warp(None, 1.6, (224, 224)), (224, 224))
        return eye_picture(side, *self.gaze_deg(side))

    @cached_property
    def frame(self):
        frame = np.zeros((480, 640), np.uint8)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        for side in EYES:
            warp = self.warp(side, 2.56, (96, 64))
            eye = cv2.warpPerspective(self.picture(side), warp, (640, 480), None, flags)
            frame = np.maximum(frame, eye)
        return frame

    def truth(self, person, side, scaled=False):
        return Truth(person, side, self.gaze_deg(side, scaled), self.picture(side), self.point_px)


def scenes_of(person_number):
    return [Scene(10 * person_number + row) for row in range(FRAMES)]


def save_mpii_calibration(folder):
    camera = {"cameraMatrix": CAMERA_MATRIX, "distCoeffs": np.zeros((1, 5))}
    pose = {"rvects": cv2.Rodrigues(SCREEN_ROTATION)[0], "tvecs": SCREEN_CORNER_MM[:, None]}
    size = {"width_pixel": 1920, "height_pixel": 1080, "width_mm": 553.0, "height_mm": 311.0}
    save_mat(folder / "Calibration/Camera.mat", camera)
    save_mat(folder / "Calibration/monitorPose.mat", pose)
    save_mat(folder / "Calibration/screenSize.mat", size)


def mpiigaze(folder, people=3):
    """Write Normalized, with a day of one frame, and lists that skip a sample and repeat one."""
    truths = []
    for number in range(people):
        person, lines = f"p{number:02d}", []
        for day, gazes_deg in (("day01", random_gazes(number)), ("day02", random_gazes(9, 1))):
            names = [f"{3 * row + 1:04d}.jpg" for row in range(len(gazes_deg))]
            data = {}
            for side in EYES:
                data[side] = {
                    "image": np.array([small_eye(side, gaze_deg) for gaze_deg in gazes_deg]),
                    "gaze": np.array([to_vector(gaze_deg) for gaze_deg in gazes_deg]),
                    "pose": np.tile([0, 0.2, 0], (len(gazes_deg), 1)),
                }
            content = {"data": data, "filenames": np.array(names, object)[:, None]}
            save_mat(folder / f"Data/Normalized/{person}/{day}.mat", content)
            samples = list(product(range(len(names)), EYES))
            for row, side in [*samples[1:], samples[-1]]:
                lines.append(f"{day}/{names[row]} {side}")
                truths.append(eye_truth(person, side, gazes_deg[row]))
        save_text(folder / f"Evaluation Subset/sample list for eye image/{person}.txt", lines[::-1])
    return truths


def mpiigaze_original(folder, people=3, scaled=True):
    truths = []
    for number in range(people):
        home, lines = folder / f"Data/Original/p{number:02d}", []
        save_mpii_calibration(home)
        for row, scene in enumerate(scenes_of(number), 1):
            save_image(home / f"day01/{row:04d}.jpg", tinted(scene.frame))
            pose = (scene.target_mm, scene.head_vector, scene.head_mm)
            centres_mm = (scene.centres_mm["right"], scene.centres_mm["left"])
            lines.append(as_text(np.zeros(24), scene.point_px, *pose, *centres_mm))
            truths += [scene.truth(home.name, side, scaled) for side in EYES]
        save_text(home / "day01/annotation.txt", lines)
    return truths


def mpiifacegaze(folder, people=3, sides=(None,)):
    truths = []
    for number in range(people):
        home, lines = folder / f"p{number:02d}", []
        save_mpii_calibration(home)
        for row, scene in enumerate(scenes_of(number), 1):
            name = f"day03/{row:04d}.jpg"
            save_image(home / name, tinted(scene.frame))
            pose = (scene.head_vector, scene.head_mm, scene.centres_mm[None], scene.target_mm)
            lines.append(f"{name} {as_text(scene.point_px, scene.landmarks_px, *pose)} left")
            truths += [scene.truth(home.name, side) for side in sides]
        save_text(home / f"{home.name}.txt", lines)
    return truths


def mpiifacegaze_normalized(folder, people=3, sign=1):
    folder.mkdir(parents=True, exist_ok=True)
    truths = []
    for number in range(people):
        person, gazes_deg = f"p{number:02d}", random_gazes(number)
        faces = face_truths(person, gazes_deg)
        images = [cv2.resize(tinted(face.picture), (448, 448))[..., ::-1] for face in faces]
        with h5py.File(folder / f"{person}.mat", "w") as file:
            file["Data/data"] = np.array(images, np.float32).transpose(0, 3, 1, 2)
            file["Data/label"] = np.pad(sign * np.radians(gazes_deg), ((0, 0), (0, 14)))
        truths += faces
    return truths


def utmultiview(folder, people=3):
    """Write 11 views to a zip, so that their names' alphabetical order is not their rows'."""
    truths = []
    for number, (kind, seed), side in product(range(people), [("test", 0), ("synth", 5)], EYES):
        person, gazes_deg = f"s{number:02d}", random_gazes(number + seed, 11)
        stem, pose = folder / person / kind / f"000_{side}", [0, 0.2, 0, 0, 0, 600]
        rows = [as_text(to_vector(gaze_deg), pose, separator=",") for gaze_deg in gazes_deg]
        save_text(stem.with_suffix(".csv"), rows)
        with zipfile.ZipFile(stem.with_suffix(".zip"), "w") as archive:
            archive.writestr("__MACOSX/._3.bmp", "litter")
            for row in sorted(range(11), key=str):
                _, encoded = cv2.imencode(".bmp", small_eye(side, gazes_deg[row]))
                archive.writestr(f"{row}.bmp", encoded.tobytes())
        truths += [eye_truth(person, side, gaze_deg) for gaze_deg in gazes_deg]
    return truths


def eve(folder, people=3, sides=EYES):
    """Write labelled people and one test person. In each clip, the second kept frame is invalid."""
    truths = []
    names = [f"train{number:02d}" for number in range(1, people)] + ["val01", "test01"]
    for number, person in enumerate(names):
        save_text(folder / person / "step001_eye_tracker_calibration/basler.h5", ["not read"])
        is_labelled = person != "test01"
        for camera, step in (("basler", 6), ("webcam_c", 3)):
            kept = [Scene(100 * number + 10 * step + row) for row in range(FRAMES)]
            scenes = [Scene(0)] * (step * FRAMES - 1)  # The frames between show something else.
            scenes[::step] = kept
            stem = folder / person / "step007_image_MIT-i2267703789" / camera
            save_eve_videos(stem, scenes)
            save_eve_labels(stem, scenes, np.arange(len(scenes)) != step, is_labelled)
            if is_labelled:
                for scene in kept[:1] + kept[2:]:
                    truths += [scene.truth(person, side) for side in sides]
    return truths


def save_eve_videos(stem, scenes):
    times_ns = [1560000000123456789 + 10**7 * row for row in range(len(scenes))]
    save_text(stem.with_suffix(".timestamps.txt"), times_ns)
    eyes, faces = [], []
    for scene in scenes:
        halves = [paste(scene.picture(side), (128, 128), 3.4) for side in ("right", "left")]
        eyes.append(tinted(np.hstack(halves)))
        warp = scene.warp(None, 2, (256, 256))
        faces.append(tinted(cv2.warpPerspective(scene.frame, warp, (256, 256))))
    save_video(stem.with_name(f"{stem.name}_eyes.mp4"), eyes)
    save_video(stem.with_name(f"{stem.name}_face.mp4"), faces)


def save_eve_labels(stem, scenes, is_valid, is_labelled):
    with h5py.File(stem.with_suffix(".h5"), "w") as file:
        file["camera_matrix"] = CAMERA_MATRIX
        file["millimeters_per_pixel"] = SCREEN_MM / SCREEN_PX
        to_camera = np.c_[SCREEN_ROTATION, SCREEN_CORNER_MM]
        file["camera_transformation"] = np.vstack([to_camera, [0, 0, 0, 1]])
        for part, side in (("left", "left"), ("right", "right"), ("face", None)):
            px_per_mm, size_px = (2, (257, 257)) if side is None else (3.4, (129, 129))
            series = {
                "o": [scene.centres_mm[side] for scene in scenes],
                "R": [scene.rotation(side) for scene in scenes],
                "W": [scene.warp(side, px_per_mm, size_px) for scene in scenes],
                "h": np.zeros((len(scenes), 2)),
            }
            if is_labelled:
                series["g_tobii"] = np.radians([scene.gaze_deg(side) for scene in scenes])
            for key, values in series.items():
                file[f"{part}_{key}/data"] = values
                file[f"{part}_{key}/validity"] = is_valid


def xgaze(folder, people=3):
    """Write training people, and two test people whose listed order is not sorted."""
    truths, listed = [], {}
    for split, numbers in (("train", range(people)), ("test", (87, 49))):
        (folder / split).mkdir(parents=True)
        listed[split] = [f"subject{number:04d}.h5" for number in numbers]
        for number in numbers:
            person, gazes_deg = f"subject{number:04d}", random_gazes(number)
            faces = face_truths(person, gazes_deg)
            with h5py.File(folder / split / f"{person}.h5", "w") as file:
                file["face_patch"] = [tinted(face.picture)[..., ::-1] for face in faces]
                file["face_head_pose"] = np.zeros((FRAMES, 2))
                file["cam_index"] = np.arange(FRAMES)[:, None] % 2
                if split == "train":
                    file["face_gaze"] = np.radians(gazes_deg)
                    truths += faces
    (folder / "train_test_split.json").write_text(json.dumps(listed))
    return truths


def gazehub(folder, people=3, faces=False, scaled=True, mirrors=True):
    """Write left and right in turn. As in MPIIFaceGaze's lists, a face is listed for both eyes."""
    truths, scaling = [], np.array([1, 1, 1.2])
    for number in range(people):
        person, first_column = f"p{number:02d}", "Face" if faces else "Image"
        lines = [f"{first_column} Origin WhichEye 3DGaze 3DHead 2DGaze 2DHead Rmat Smat"]
        for row in range(1, FRAMES + 1):
            origin = (row + 1) // 2 if faces else row
            side = "left" if row % 2 else "right"
            gaze_deg = random_gazes(number)[origin - 1]
            if faces:
                (truth,) = face_truths(person, [gaze_deg])
                image = tinted(truth.picture)
            else:
                truth, image = eye_truth(person, side, gaze_deg), small_eye(side, gaze_deg)
            label = to_vector(gaze_deg) * scaling
            label /= np.linalg.norm(label)
            truths.append(truth._replace(gaze_deg=to_angles(label)) if scaled else truth)

            if side == "right" and mirrors:
                image, label = image[:, ::-1], label * [-1, 1, 1]
            save_image(folder / f"Image/{person}/{row}.jpg", image)
            yaw_and_pitch = np.radians(to_angles(label))[::-1]
            vectors = (label, [0, 0, 0], yaw_and_pitch, [0, 0], [0, 0, 0], scaling)
            fields = " ".join(as_text(vector, separator=",") for vector in vectors)
            lines.append(f"{person}\\{row}.jpg day01\\{origin:04d}.jpg {side} {fields}")
        save_text(folder / f"Label/{person}.label", lines)
    return truths


def gazehub_utmultiview(folder, people=3, labels="labeldata", images="rawdata"):
    """Write left eyes only, with a label file for each person and kind of view."""
    truths = []
    for number, (kind, seed) in product(range(people), [("test", 0), ("synth", 5)]):
        person, lines = f"s{number:02d}", ["Image Origin WhichEye 3DGaze 3DHead"]
        for row, gaze_deg in enumerate(random_gazes(number + seed)):
            save_image(folder / images / person / kind / f"{row}.jpg", small_eye("left", gaze_deg))
            gaze = as_text(to_vector(gaze_deg), separator=",")
            lines.append(f"{person}\\{kind}\\{row}.jpg 0_{row}.bmp left {gaze} 0,0,0")
            truths.append(eye_truth(person, "left", gaze_deg))
        save_text(folder / labels / kind / f"{person}.label", lines)
    return truths


def columbia(folder, people=3):
    """Write colour images at five pixels a millimetre."""
    corners = product(("RIGHT", "LEFT"), ("IN", "OUT"), "XY")
    columns = [f"{side}_EYE_{end}_{axis}" for side, end, axis in corners]
    corners_px = [(449.5 + 5 * x_mm, 299.5) for x_mm in (-19.5, -43.5, 19.5, 43.5)]
    truths, lines = [], [",".join(["IMAGE", *columns])]
    for number, up_deg, right_deg in product(range(1, people + 1), (-10, 10), (-15, 5, 10)):
        person, gaze_deg = f"{number:04d}", (up_deg, -right_deg)
        name = f"{person}_2m_0P_{up_deg}V_{right_deg}H"
        image = tinted(both_eyes(gaze_deg, (900, 600), 5, 31.5, 0))
        save_image(folder / person / f"{name}.jpg", image)
        lines.append(f"{name},{as_text(corners_px, separator=',')}")
        truths += [eye_truth(person, side, gaze_deg) for side in ("right", "left")]
    save_text(folder / "eye_corner_locations.csv", lines)
    return truths


def table_of_frames(folder, people=3, landmarks=6):
    """Write a `table` of whole frames, whose directions are in the camera's frame."""
    points = ["right_outer", "right_inner", "left_inner", "left_outer", "mouth_right", "mouth_left"]
    columns = [f"{point}_{axis}_px" for point, axis in product(points[:landmarks], "xy")]
    truths, lines = [], [",".join(["image,person,target_x_mm,target_y_mm,target_z_mm", *columns])]
    for number in range(people):
        for row, scene in enumerate(scenes_of(number)):
            person, name = f"00{number}", f"frames/{number}-{row}.png"
            save_image(folder / name, tinted(scene.frame))
            numbers = as_text(scene.target_mm, scene.landmarks_px[:landmarks], separator=",")
            lines.append(f"{name},{person},{numbers}")
            for side in EYES:
                gaze_deg = to_angles(scene.target_mm - scene.centres_mm[side])
                truths.append(Truth(person, side, gaze_deg, scene.picture(side)))
    save_text(folder / "samples.csv", lines)
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("camera_matrix", CAMERA_MATRIX)
    (folder / "camera.yaml").write_text(storage.releaseAndGetString())
    return truths


# Each layout has a writer, and the name of its reader.
LAYOUTS = {
    "columbia": (columbia, "columbia"),
    "eve": (eve, "eve"),
    "frames": (table_of_frames, "table"),
    "gazehub": (gazehub, "gazehub"),
    "gazehub_utmultiview": (gazehub_utmultiview, "gazehub"),
    "mpiifacegaze": (mpiifacegaze, "mpiifacegaze"),
    "mpiifacegaze_normalized": (mpiifacegaze_normalized, "mpiifacegaze"),
    "mpiigaze": (mpiigaze, "mpiigaze"),
    "mpiigaze_original": (mpiigaze_original, "mpiigaze"),
    "utmultiview": (utmultiview, "utmultiview"),
    "xgaze": (xgaze, "xgaze"),
}
