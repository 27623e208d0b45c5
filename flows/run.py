"""The flow behind `gazeline run`: every stage of dvc.yaml, as a Prefect task."""

from gazeline.workspace.stages import stage_names
from gazeline.workspace.tasks import reproduce, run_flow


def pipeline() -> None:
    for stage in stage_names():
        reproduce(stage)


if __name__ == "__main__":
    run_flow(pipeline)
