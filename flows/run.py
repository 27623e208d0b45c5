"""The flow behind `gazeline run`: every stage of dvc.yaml, as a Prefect task.

You may edit this copy: an upgrade of gazeline merges its changes with yours.
"""

from gazeline.workspace.tasks import run_flow, run_stages


def pipeline() -> None:
    run_stages(retry_delays_s=[2, 10])


if __name__ == "__main__":
    run_flow(pipeline)
