import threading
from contextlib import ExitStack

import pytest
from drawn_face import DrawnFaceFinder

from gazeline.recorder.server import RecordingServer


@pytest.fixture
def serve(tmp_path):
    """Return a function that serves a plan until the test ends. It saves to `tmp_path/ann`."""
    with ExitStack() as servers:

        def start(plan):
            video = tmp_path / "ann/monday.webm"
            server = servers.enter_context(RecordingServer(plan, video, DrawnFaceFinder()))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            servers.callback(server.shutdown)
            return server

        yield start
