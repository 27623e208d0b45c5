"""The commands that keep a workspace running for months."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gazeline.errors import GazelineError
from gazeline.progress import say


def schedule(
    cron: Annotated[
        str | None, Option(metavar="LINE", help='A cron line, such as "0 2 * * *".')
    ] = None,
    interval: Annotated[
        str | None, Option(metavar="TIME", help="The time between runs, such as 30m, 12h or 7d.")
    ] = None,
    timezone: Annotated[
        str, Option(metavar="ZONE", help="The cron line's zone, such as Europe/Berlin.")
    ] = "UTC",
    settle: Annotated[
        str, Option(metavar="TIME", help="Wait until the data is unchanged for this long.")
    ] = "60s",
    port: Annotated[
        int, Option(min=1, max=65535, help="The Prefect server's port, on 127.0.0.1.")
    ] = 4200,
) -> None:
    """Retrain this workspace on a schedule, until stopped."""
    from gazeline.workspace.schedule import serve_schedule

    serve_schedule(cron=cron, interval=interval, timezone=timezone, settle=settle, port=port)


def promote(
    version: Annotated[
        int | None, Argument(help="The version. Without one, all are listed.")
    ] = None,
) -> None:
    """Make a model version the champion, as when going back to an earlier one."""
    from gazeline.cli.printing import show_models
    from gazeline.tracking import registry

    if version is not None:
        registry.promote(version)
    show_models(registry.list_models())


def reproduce(
    version: Annotated[int, Argument(help="A model version.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
) -> None:
    """Rebuild a past model with its own code and an empty cache, and compare the hashes."""
    from gazeline.upkeep.reproduce import reproduce_version

    equal = reproduce_version(version, folder)
    for path, is_equal in equal.items():
        print(f"{'same' if is_equal else 'DIFFERENT':9} {path}")
    if not all(equal.values()):
        raise GazelineError(
            "The rebuilt run differs, from the first such line on. Its data has changed, or the "
            "packages or the processor are others."
        )


def forget(
    person: Annotated[
        str, Argument(help="Their name, or KEY/NAME in a train_on or test_on dataset.")
    ],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Leave a person out for good, and delete what was made from them."""
    from gazeline.upkeep.forget import forget_person

    def confirm(doomed: list[str]) -> bool:
        print("This deletes:", *doomed, sep="\n  ", flush=True)
        return yes or typer.confirm("Go on?", err=True)

    print("Out of reach, and yours to delete:", *forget_person(person, confirm), sep="\n  ")
    say("Done. `gazeline run` trains a model without them.")


def upgrade(
    mark_conflicts: Annotated[
        bool, Option("--mark-conflicts", help="Write both versions where your edits conflict.")
    ] = False,
) -> None:
    """Bring this workspace's files up to date with the installed gazeline, and run nothing."""
    from gazeline.workspace.upgrade import is_workspace, renew_link, upgrade_workspace

    if not is_workspace(Path()):
        raise GazelineError("There is no workspace to upgrade here. Go to one that `init` made.")
    if not upgrade_workspace(mark_conflicts=mark_conflicts):
        renew_link()
        say("The workspace is up to date.")
