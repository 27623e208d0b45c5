"""Who does what in each fold."""

from dataclasses import dataclass

from gazeline.files import read_json
from gazeline.storage import layout


@dataclass(frozen=True)
class Roles:
    train: list[str]
    validation: list[str]
    test: list[str]

    @property
    def known(self) -> list[str]:
        """The only people whose truth a fold may read."""
        return self.train + self.validation


def read_roles(fold: str) -> Roles:
    return Roles(**read_json(layout.SPLIT)[fold])
