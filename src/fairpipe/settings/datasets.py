"""The built-in datasets, and where their files come from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fairpipe.settings.base import Settings


class Location(Settings):
    """One entry under `data:`. With no `root`, the files are downloaded from `url`."""

    root: Path | None = None
    url: str | None = None
    permit_training: bool = False


@dataclass(frozen=True)
class Dataset:
    module: str
    sources: tuple[str, ...]
    """Its keys under `data:`. The first decides whether a stand-in is drawn."""
    colour: Literal["grey", "rgb"] | None
    """None for a table without images."""
    rows: int
    """The size of the official release, for estimates of disk, memory and time."""
    downloads_cohort: bool = False
    """Whether images are fetched one by one, after the cohort is chosen."""
    evaluation_only: bool = False
    """Whether its licence forbids training, so that training takes `permit_training`."""
    restricted: bool = False
    """Whether its terms forbid passing on any of it, so that reports show no image."""


DATASETS = {
    "adult": Dataset("adult", ("adult",), None, 48_842),
    "german": Dataset("german", ("german",), None, 1_000),
    "yaleb": Dataset("yaleb", ("yaleb",), "grey", 2_432),
    "cifar10": Dataset("cifar", ("cifar10",), "rgb", 60_000),
    "cifar100": Dataset("cifar", ("cifar100",), "rgb", 60_000),
    "celeba": Dataset("celeba", ("celeba",), "rgb", 202_599),
    "facet": Dataset("facet", ("facet",), "rgb", 49_551, evaluation_only=True),
    "mimic": Dataset(
        "mimic", ("mimic_cxr", "mimic_iv"), "grey", 377_110, downloads_cohort=True, restricted=True
    ),
}
