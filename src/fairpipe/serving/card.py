"""A model folder's fairpipe.json: all that predicting needs, besides the weights.

Users keep these folders, so a change here must still read every earlier card.
"""

from pathlib import Path
from typing import Any, Self

from fairpipe.decisions.rule import Rule
from fairpipe.errors import FairpipeError
from fairpipe.settings.base import Settings, parse
from fairpipe.settings.cohort import Images
from fairpipe.storage import read_json

CARD = "fairpipe.json"
PLUGIN = "plugin.py"
"""A copy of the file that declares the method, if a user wrote it. It is never run unasked."""


class Choice(Settings):
    """How to decide for one subset of the attributes, at one strength."""

    subset: str
    strength: float | None
    network: str
    """A folder beside the card."""
    rule: Rule


class Card(Settings):
    about: str
    method: str
    classes: list[str]
    attributes: list[str]
    missing: tuple[str, ...]
    encoding: list[dict[str, Any]] | None
    """For a table: as `fit_encoding` gives it."""
    uncoded_shares: dict[str, float]
    """Per column of categories, the share of training rows whose value has no input of its own."""
    images: Images | None
    """Its root is relative to the table."""
    disc: bool
    pixel_scaling: dict[str, Any] | None
    point: int
    """The model's place among those of each network folder."""
    strength: float | None
    """The one that validation picked."""
    choices: list[Choice]

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not ((folder / CARD).is_file() or (folder / "networks").is_dir()):
            raise FairpipeError(
                f"{folder} is not a model: it holds no {CARD}. "
                "Name a folder such as results/experiments/NAME/models/dial."
            )
        _require(folder / CARD)
        card = parse(cls, read_json(folder / CARD), str(folder / CARD))
        for choice in card.choices:
            for name in ("model.json", "model.safetensors"):
                _require(folder / choice.network / name)
        return card


def _require(file: Path) -> None:
    if not file.is_file():
        raise FairpipeError(
            f"The model lacks {file}. Copy its whole folder, or repeat `fairpipe run` where it was "
            "trained to have it made again."
        )
