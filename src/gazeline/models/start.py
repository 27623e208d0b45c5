"""Start a training from a saved model, and refuse a start that has seen the people to be scored.

The `backbone` stage copies the model's weights into one file, with a `Start` as its metadata.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import safe_open

from gazeline.errors import GazelineError
from gazeline.storage.card import WEIGHTS_HASH

PEOPLE = "people_sha256"  # a key of a published card: everyone whose eyes have shaped the weights
_METADATA_KEY = "start"


@dataclass(frozen=True)
class Start:
    """The facts about a starting model that pass on to the models that are trained from it."""

    name: str  # the value of `model.initial_weights`
    weights_sha256: str
    architecture: dict[str, Any]
    sources: list[dict[str, str]]  # the name and licence of all data behind it, whose terms hold
    people_sha256: list[str]

    @classmethod
    def of_card(cls, name: str, card: Mapping[str, Any]) -> Self:
        """Describe the model that has this card."""
        if PEOPLE not in card:
            raise GazelineError(
                f"The card of {name} does not say whom it was trained on, so starting from it "
                "could leak test people. Use an outputs/model of gazeline 0.2 or later."
            )
        used = [card["training_data"], *card["more_training_data"]]
        sources = [{"name": each["name"], "licence": each["licence"]} for each in used]
        if card.get("start"):
            sources += card["start"]["sources"]
        return cls(name, card[WEIGHTS_HASH], card["architecture"], sources, card[PEOPLE])

    @classmethod
    def read(cls, weights: Path) -> Self:
        """Read the facts from a file of weights that was saved with `metadata`."""
        with safe_open(weights, "numpy") as file:
            return cls(**json.loads(file.metadata()[_METADATA_KEY]))

    def metadata(self) -> dict[str, str]:
        """Return the facts as a safetensors file's metadata."""
        return {_METADATA_KEY: json.dumps(asdict(self))}

    def refuse_seen(self, people: Iterable[str]) -> None:
        """Refuse to score any of these people if the start was trained on someone of that name."""
        for person in people:
            if person_hash(person) in self.people_sha256:
                raise GazelineError(
                    f"{self.name} was trained on {person}, so a model that starts from it would be "
                    "tested on someone whom it knows. Set model.initial_weights to another start, "
                    "such as shipped. If these are two people of one name, rename yours."
                )


def person_hash(name: str) -> str:
    """Return what stands for a person on a card, so that a shared model spells out no name."""
    return hashlib.sha256(name.casefold().encode()).hexdigest()[:16]
