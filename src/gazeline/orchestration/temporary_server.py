"""Prefect's temporary server, as a program whose argument is its port on 127.0.0.1.

Prefect's own launcher would import the whole server in the flow's process too.
"""

import gc
import sys

from gazeline.machine import quick_imports


def _serve(port: int) -> None:
    with quick_imports():
        import uvicorn  # noqa: PLC0415
        from prefect.server.api.server import create_app  # noqa: PLC0415

        app = create_app(ephemeral=True)
    gc.set_threshold(50_000)  # its migrations and first answers build many more lasting objects
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error", lifespan="on")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
