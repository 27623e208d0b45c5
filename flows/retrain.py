"""The flow behind `gazeline schedule`: the same stages, with more patience.

You may edit this copy: an upgrade of gazeline merges its changes with yours.
"""

from gazeline.workspace.serving import flow, serve_flow, unattended
from gazeline.workspace.tasks import run_stages


@flow(name="gazeline-retrain")
def retrain(settle_s: float) -> None:
    with unattended(settle_s):
        run_stages(retry_delays_s=[10, 120, 900])


if __name__ == "__main__":
    serve_flow(retrain)
