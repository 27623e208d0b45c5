import cv2
import numpy as np
from drawn_face import EYES_MM, DrawnFaceFinder, Head, draw_heads
from footage import CAMERA
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from gazeline.faces.mesh import CORNERS, Mesh
from gazeline.faces.pose import Face
from gazeline.faces.search import only_face
from gazeline.geometry.camera import Camera, rotation_matrix
from gazeline.geometry.normalisation import head_roll_deg


def test_a_simulated_head_s_pose_is_found_anywhere_in_the_frame(faces, rng):
    rigid = faces.finder.rigid
    middle_mm = rigid.points_mm[[rigid.landmarks.index(x) for x in CORNERS[:4]]].mean(0)
    for _ in range(30):
        rotation = rotation_matrix(rng.uniform(-0.5, 0.5, 3))
        head_mm = rng.uniform([-250, -120, 450], [250, 120, 900])
        points_mm = (rigid.points_mm - middle_mm) @ rotation.T + head_mm
        # As the network gives it: along the line of sight, and in pixels.
        depth_mm = np.linalg.norm(points_mm, axis=1)
        depth_px = (depth_mm - depth_mm.mean()) * CAMERA.matrix[0, 0] / head_mm[2]
        points_px = np.zeros((478, 3))
        points_px[rigid.landmarks] = np.column_stack([CAMERA.project(points_mm), depth_px])
        head = Face.from_mesh(CAMERA, Mesh(points_px, 1), rigid).head
        assert np.degrees(Rotation.from_matrix(head.rotation.T @ rotation).magnitude()) < 2.5
        assert np.linalg.norm(head.translation_mm - head_mm) < 0.03 * head_mm[2]


def test_a_drawn_head_s_pose_is_found_from_its_pixels(rng):
    finder, camera = DrawnFaceFinder(), Camera.guessed(640, 360)
    for _ in range(10):
        drawn = Head(*rng.uniform([150, 120, 140], [490, 240, 200]), turn=rng.uniform(-0.3, 0.3, 3))
        face = Face.from_mesh(camera, only_face(finder, draw_heads(drawn)), finder.rigid)
        error = Rotation.from_matrix(face.head.rotation.T @ rotation_matrix(drawn.turn))
        assert np.degrees(error.magnitude()) < 3
        for eye, centre_mm in EYES_MM.items():
            true_mm = drawn.to_camera_mm(centre_mm, camera)
            assert np.linalg.norm(face.view(eye).centre_mm - true_mm) < 0.05 * true_mm[2]


def test_roll_is_clockwise_in_the_image(faces):
    rolls_deg = []
    for clockwise_deg in (0, 30, 170):
        turn = cv2.getRotationMatrix2D((319.5, 179.5), -clockwise_deg, 1)
        image = cv2.warpAffine(faces.frame((320, 180, 200)), turn, (640, 360))
        face = Face.from_mesh(
            Camera.guessed(640, 360), only_face(faces.finder, image), faces.finder.rigid
        )
        rolls_deg.append(head_roll_deg(face.head.rotation))
    assert_allclose(np.subtract(rolls_deg[1:], rolls_deg[0]), [30, 170], atol=3)
