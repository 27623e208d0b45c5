"""A cartoon head with a known pose and gaze, and a `FaceFinder` that finds it in pixels.

They stand in for photographs and the Face Landmarker, which a clone does not have. The head is
drawn in perspective, with four coloured spots. The finder knows nothing but the image: it locates
the spots, and places the landmarks by the pose that fits them. So a drawn face can be mirrored,
rolled, cropped and compressed like a real one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.faces import mesh as meshes
from gazeline.faces.mesh import FACE_HEIGHT_MM, Mesh, RigidFace, centre_distance
from gazeline.geometry.angles import to_vector
from gazeline.geometry.camera import FACE_MM, Camera, HeadPose, rotation_matrix
from gazeline.geometry.eyeball import MEAN_RADIUS_MM

# Points are in the head's frame, which is that of `FACE_MM`.
MIDDLE_MM = np.array([0, 20, 0])
EYES_MM = {"right": FACE_MM[:2].mean(0), "left": FACE_MM[2:4].mean(0)}
# The spots lie near the midline, so that half a face still has them all. The nose's stands out of
# the others' plane, which shows the head's turn. In order: the nose, the mouth and the two brows.
SPOTS_MM = np.array([[0, 32, -30], [0, 75, 0], [-18, -35, 0], [18, -35, 0]], float)
SPOT_CHANNELS = [1, 0, 2, 2]


def ellipse_mm(centre_mm, half_width_mm, half_height_mm):
    turns = np.arange(32) * 2 * np.pi / 32
    outline = np.column_stack([np.cos(turns), np.sin(turns), np.zeros(32)])
    return centre_mm + outline * [half_width_mm, half_height_mm, 0]


OUTLINE_MM = ellipse_mm(MIDDLE_MM, 70, FACE_HEIGHT_MM / 2)


@dataclass
class Head:
    """A head whose middle and height in the image are given. It looks straight ahead by default."""

    x_px: float
    y_px: float
    height_px: float
    gaze_deg: tuple = (0, 0)  # in the camera's frame
    target_mm: np.ndarray | None = None  # in place of `gaze_deg`, a point that both eyes look at
    turn: tuple = (0, 0, 0)  # a rotation vector
    eyes_closed: bool = False
    sunglasses: bool = False

    def to_camera_mm(self, points_mm, camera):
        ray = camera.rays([self.x_px, self.y_px])[0]
        depth_mm = camera.matrix[0, 0] * FACE_HEIGHT_MM / self.height_px
        return (points_mm - MIDDLE_MM) @ rotation_matrix(self.turn).T + ray * depth_mm / ray[2]


def draw_heads(*heads, size_px=(640, 360)):
    """Return a grey RGB frame that shows each `Head`, or each (x, y, height) in pixels."""
    image = np.full((size_px[1], size_px[0], 3), 140, np.uint8)
    for head in heads:
        _draw_head(image, head if isinstance(head, Head) else Head(*head), Camera.guessed(*size_px))
    return image


def _draw_head(image, head, camera):
    def fill(outline_mm, colour):
        corners = np.rint(256 * camera.project(outline_mm)).astype(np.int32)
        cv2.fillConvexPoly(image, corners, colour, cv2.LINE_AA, shift=8)

    fill(head.to_camera_mm(OUTLINE_MM, camera), (190, 190, 190))
    for spot_mm, channel in zip(SPOTS_MM, SPOT_CHANNELS, strict=True):
        colour = (255 * np.eye(3)[channel]).tolist()
        fill(head.to_camera_mm(ellipse_mm(spot_mm, 11, 11), camera), colour)
    if head.eyes_closed:
        return
    for eye_mm in EYES_MM.values():
        if head.sunglasses:
            fill(head.to_camera_mm(ellipse_mm(eye_mm, 24, 18), camera), (30, 30, 30))
            continue
        fill(head.to_camera_mm(ellipse_mm(eye_mm, 12, 10), camera), (255, 255, 255))
        centre_mm = head.to_camera_mm(eye_mm, camera)
        gaze = to_vector(head.gaze_deg) if head.target_mm is None else head.target_mm - centre_mm
        iris_mm = centre_mm + MEAN_RADIUS_MM * gaze / np.linalg.norm(gaze)
        fill(ellipse_mm(iris_mm, 4.5, 4.5), (0, 0, 0))


def _landmarks_mm():
    """Return the head's 478 landmarks, with closed eyes. Those of no use lie at its middle."""
    points_mm = np.tile(MIDDLE_MM, (478, 1)).astype(float)
    points_mm[1] = SPOTS_MM[0]
    points_mm[400:432] = OUTLINE_MM
    points_mm[meshes.CORNERS] = FACE_MM
    for eye, centre_mm in EYES_MM.items():
        points_mm[meshes.UPPER_LIDS[eye] + meshes.LOWER_LIDS[eye]] = centre_mm
    return points_mm


class DrawnFaceFinder:
    """This `FaceFinder` finds the heads of `draw_heads`."""

    def __init__(self):
        numbers = [1, *meshes.CORNERS]
        self.rigid = RigidFace(numbers, _landmarks_mm()[numbers], np.full(7, 1 / 7))
        self._image, self._meshes = None, []

    def detect(self, image, window):
        found = []
        for mesh in self._all_meshes(image):
            inside_px = np.subtract(mesh.region.centre_px, (window.left_px, window.top_px))
            is_large = FACE_HEIGHT_MM * mesh.region.px_per_mm >= window.side_px / 7
            if is_large and inside_px.min() >= 0 and inside_px.max() < window.side_px:
                found.append(mesh.region)
        return found

    def mesh(self, image, region, passes=1):
        near = [x for x in self._all_meshes(image) if centre_distance(x.region, region) < 0.5]
        if near:
            return min(near, key=lambda mesh: centre_distance(mesh.region, region))
        return Mesh(_landmarks_mm() * region.px_per_mm + [*region.centre_px, 0], presence=0)

    def _all_meshes(self, image):
        if image is not self._image:
            mouths_px, noses_px, brows_px = (_spots_px(image, channel) for channel in range(3))
            self._image, self._meshes = image, []
            if len(mouths_px) >= 1 and len(brows_px) >= 2:
                self._meshes = [_mesh_at(image, x, mouths_px, brows_px) for x in noses_px]
        return self._meshes


def _spots_px(image, channel):
    """Return the (N, 2) centroids of the spots of pure red, green or blue."""
    planes = list(cv2.split(image))
    own = planes.pop(channel)
    purity = cv2.subtract(own, cv2.max(*planes))
    outlines, _ = cv2.findContours(np.uint8(purity > 100), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    centroids_px = []
    for left, top, width, height in map(cv2.boundingRect, outlines):
        moments = cv2.moments(purity[top - 1 : top + height + 1, left - 1 : left + width + 1])
        if moments["m00"]:
            x_px, y_px = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
            centroids_px.append((left - 1 + x_px, top - 1 + y_px))
    return np.array(centroids_px)


def _mesh_at(image, nose_px, mouths_px, brows_px):
    def by_nearness(spots_px):
        return spots_px[np.argsort(np.linalg.norm(spots_px - nose_px, axis=1))]

    mouth_px, brows_px = by_nearness(mouths_px)[0], by_nearness(brows_px)[:2]
    if np.linalg.det(brows_px - mouth_px) < 0:  # the person's right brow comes first
        brows_px = brows_px[::-1]
    camera = Camera.guessed(*image.shape[1::-1])
    head = HeadPose.fit(camera, np.array([nose_px, mouth_px, *brows_px]), SPOTS_MM)
    px_per_mm = camera.matrix[0, 0] / head.translation_mm[2]

    points_mm = _landmarks_mm() @ head.rotation.T + head.translation_mm
    distances_mm = np.linalg.norm(points_mm, axis=1)
    depth_px = (distances_mm - distances_mm.mean()) * px_per_mm
    points_px = np.column_stack([camera.project(points_mm), depth_px])
    half_gap_px = 4 * px_per_mm * head.rotation[:2, 1]
    for eye in EYES_MM:
        iris_px = _dark_spot_px(image, camera.project([head.centre_mm(eye)])[0], 12 * px_per_mm)
        if iris_px is not None:  # The lids open around the iris, wherever it is.
            across_px = np.outer([-5, 0, 5], px_per_mm * head.rotation[:2, 0])
            points_px[meshes.IRIS_CENTRES[eye], :2] = iris_px
            points_px[meshes.UPPER_LIDS[eye], :2] = iris_px + across_px - half_gap_px
            points_px[meshes.LOWER_LIDS[eye], :2] = iris_px + across_px + half_gap_px
    return Mesh(points_px, presence=1)


def _dark_spot_px(image, centre_px, reach_px):
    """Return the centroid of the dark pixels near a point, or None if there are none."""
    left_px, top_px = np.rint(centre_px - reach_px).clip(0).astype(int)
    right_px, bottom_px = np.rint(centre_px + reach_px).clip(0).astype(int)
    rows, columns = np.nonzero(image[top_px:bottom_px, left_px:right_px].max(axis=2) < 100)
    return np.array([left_px + columns.mean(), top_px + rows.mean()]) if len(rows) else None
