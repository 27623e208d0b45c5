"""The server on 127.0.0.1 behind the recording page, which answers nobody but that page.

Any website that the user has open can send requests to 127.0.0.1. So each request must carry a
random token in its path. It must also name this server as its Host, which defeats DNS rebinding,
and each POST must have the page's Origin.
"""

import json
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

import cv2
import numpy as np

from gazeline.errors import GazelineError
from gazeline.faces.eye_state import eye_state
from gazeline.faces.mesh import FaceFinder
from gazeline.faces.pose import Face
from gazeline.faces.search import all_faces
from gazeline.geometry.camera import Camera
from gazeline.geometry.patch import Image
from gazeline.media.screen_setup import place_screen
from gazeline.media.targets import Size
from gazeline.progress import say
from gazeline.recorder.saving import save_recording

MAX_RECORDING_BYTES = 2**30
_MAX_OTHER_BYTES = 2**23
_SILENCE_S = 30  # after which a connection is dropped
_POLL_S = 0.1

_PAGE = Path(__file__).with_name("page")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Plan:
    """A plan tells the page what to show and record."""

    person: str
    targets: list[tuple[float, float]]  # in order, as shares of the screen's width and height
    target_s: float
    screen_mm: Size | None
    bits_per_s: int = 6_000_000  # twice a video call's for 720p, since an iris is a fine detail

    @property
    def expected_bytes(self) -> int:
        """Return about how large the video will be."""
        return round(len(self.targets) * self.target_s * self.bits_per_s / 8)


class RecordingServer(ThreadingTCPServer):  # HTTPServer would ask DNS for this machine's name
    """This server hands out the page, checks the face for it, and saves its recording.

    Attributes:
        address: The page's address, with its token.
    """

    allow_reuse_address = True  # so that the next recording can have the same port at once
    daemon_threads = True
    timeout = _POLL_S

    def __init__(self, plan: Plan, video: Path, finder: FaceFinder, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise GazelineError(f"Port {port} cannot be used: {error.strerror}.") from None
        self.plan = plan
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.token = secrets.token_urlsafe()
        self.address = f"http://{self.host}/{self.token}/"
        self.saved: Path | None = None
        # Each POST holds this until it is answered. A face finder serves one thread at a time.
        self.busy = threading.Lock()
        self._video, self._finder = video, finder

    def serve_until_saved(self) -> Path:
        """Answer requests until a recording has been saved, and return its video's path."""
        try:
            while self.saved is None:
                self.handle_request()
        except KeyboardInterrupt:
            with self.busy:  # a recording that is being saved is not given up
                if self.saved is None:
                    say("Nothing was saved.")
                    raise
        with self.busy:
            return self.saved

    def check_face(self, jpeg: bytes) -> str | None:
        """Return what keeps the largest face in a picture from being read, or None."""
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        if image is None:
            raise GazelineError("The picture cannot be read.")
        return _face_problem(self._finder, np.asarray(image, np.uint8))

    def check_screen(self, size_px: bytes) -> None:
        """Refuse a screen, given as a JSON pair, that cannot have the planned millimetres."""
        place_screen(json.loads(size_px), self.plan.screen_mm, pose=None)

    def save(self, upload: bytes) -> str:
        """Save an upload, which is the targets' CSV, a zero byte and the video. Return where."""
        targets, _, video = upload.partition(b"\0")
        try:
            self.saved = save_recording(self._video, video, targets)
        except (GazelineError, OSError) as error:
            say(f"The recording was not saved: {error}\nThe page has kept it, and can try again.")
            raise
        return str(self.saved)


def _face_problem(finder: FaceFinder, image: Image) -> str | None:
    meshes = all_faces(finder, image)
    if not meshes:
        return "No face is in view. Face the camera, in good light."
    mesh = meshes[0]
    if len(mesh.eyes_inside(image)) < 2:
        return "An eye is out of view. Move toward the middle of the picture."
    height_px, width_px = image.shape[:2]
    face = Face.from_mesh(Camera.guessed(width_px, height_px), mesh, finder.rigid)
    if face.is_too_small:
        return "Your face is too small in the picture. Come closer."
    if face.is_turned_too_far:
        return "Your head is turned too far. Face the screen."
    if eye_state(image, mesh) == "hidden":
        return "Your eyes cannot be seen. Take off dark glasses, or turn away from glare."
    return None


class _Handler(BaseHTTPRequestHandler):
    """Files are answered as they are, and everything else as JSON. An error is a JSON string."""

    server: RecordingServer
    timeout = _SILENCE_S

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page was closed or reloaded
            super().handle()

    def do_GET(self) -> None:
        name = self._requested_name()
        files = {path.name: path for path in _PAGE.iterdir()} | {"": _PAGE / "index.html"}
        if name is None:
            self._answer(HTTPStatus.FORBIDDEN, "Open the address that gazeline record printed.")
        elif name == "plan":
            self._answer(HTTPStatus.OK, asdict(self.server.plan))
        elif name in files:
            self._send(HTTPStatus.OK, _MEDIA_TYPES[files[name].suffix], files[name].read_bytes())
        else:
            self._answer(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        actions: dict[str | None, tuple[Callable[[bytes], object], int]] = {
            "face": (self.server.check_face, _MAX_OTHER_BYTES),
            "screen": (self.server.check_screen, _MAX_OTHER_BYTES),
            "recording": (self.server.save, MAX_RECORDING_BYTES),
        }
        name = self._requested_name()
        if name not in actions or self.headers["Origin"] != f"http://{self.server.host}":
            self._answer(HTTPStatus.FORBIDDEN, "Only the recording page may send this.")
            return
        action, max_bytes = actions[name]
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and 0 < int(length) <= max_bytes):
            limit = f"An upload must state its size, and may be up to {max_bytes // 2**20} MiB."
            self._answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit)
            return
        body = self.rfile.read(int(length))
        if len(body) < int(length):
            say("An upload from the page broke off, and was not saved.")
            self._answer(HTTPStatus.BAD_REQUEST, "The upload broke off.")
            return
        with self.server.busy:
            try:
                result = action(body)
            except (GazelineError, ValueError) as error:
                self._answer(HTTPStatus.BAD_REQUEST, str(error))
            except OSError as error:
                self._answer(HTTPStatus.INSUFFICIENT_STORAGE, f"{error.strerror}.")
            else:
                self._answer(HTTPStatus.OK, result)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since each request's path holds the token."""

    def _requested_name(self) -> str | None:
        """Return the path after the token, or None if the token or the host is wrong."""
        token, slash, name = self.path.removeprefix("/").partition("/")
        has_token = secrets.compare_digest(token.encode(), self.server.token.encode())
        if slash and has_token and self.headers["Host"] == self.server.host:
            return name
        return None

    def _answer(self, status: HTTPStatus, value: object) -> None:
        self._send(status, "application/json", json.dumps(value).encode())

    def _send(self, status: HTTPStatus, media_type: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
