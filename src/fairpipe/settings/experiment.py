"""An experiment: a cohort, the methods to train on it, and how they are judged."""

from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from fairpipe.settings.base import parse
from fairpipe.settings.cohort import Cohort, Splits
from fairpipe.settings.datasets import DATASETS
from fairpipe.settings.evaluation import Evaluation, Probes, Selection
from fairpipe.settings.translator import TranslatorKind, TranslatorSettings
from fairpipe.settings.variables import Rotations, Values
from fairpipe.settings.variants import Variants, expand

Subset = tuple[int, ...]
"""Sensitive attributes, by their places in the config."""

Seeds = Annotated[
    tuple[NonNegativeInt, ...],
    Field(min_length=1),
    AfterValidator(lambda seeds: tuple(dict.fromkeys(seeds))),
]


def nonempty_subsets(attributes: int) -> list[Subset]:
    sizes = range(1, attributes + 1)
    return [subset for size in sizes for subset in combinations(range(attributes), size)]


def subset_name(subset: Subset, attributes: list[str]) -> str:
    return "+".join(attributes[index] for index in subset) or "none"


def _without_nulls(methods: Any) -> Any:
    if not isinstance(methods, dict):
        return methods
    return {name: block for name, block in methods.items() if block is not None}


class Experiment(Cohort):
    title: str
    table: Path | None = None
    stand_in_rows: PositiveInt = 3000
    held_out: Values | None = None
    splits: Splits = Splits()
    seeds: Seeds = (0,)
    training: dict[str, Any] = Field(default_factory=dict)
    methods: Annotated[
        dict[str, dict[str, Any]], Field(min_length=1), BeforeValidator(_without_nulls)
    ]
    select: Selection = Selection()
    translator: TranslatorSettings = TranslatorSettings()
    embedded_train_rows: Annotated[int, Field(ge=50)] = 50_000
    probes: Probes = Probes()
    evaluation: Evaluation = Evaluation()
    note: str | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.table is None) == (self.dataset is None):
            raise ValueError("give either table (a file of your own) or dataset (a built-in one).")
        if self.table and self.images and self.images.column is None:
            raise ValueError("images needs the column that holds each row's file name.")
        if self.dataset and self.images and DATASETS[self.dataset].colour is None:
            raise ValueError(f"{self.dataset} has no images.")
        kind, images = self.translator_kind, self.has_image_inputs
        if (kind == "gaussian") == images or (
            kind == "rotation" and not isinstance(self.domain, Rotations)
        ):
            raise ValueError(
                f"translator.kind {kind} does not suit this data: stargan is for images, rotation "
                "for rotated domains, and gaussian for vectors."
            )
        if self.held_out and self.domain is None:
            raise ValueError("held_out needs a domain.")
        return self

    @cached_property
    def cohort(self) -> Cohort:
        """What the prepared data depends on. Paths are left out, so that files may move."""
        values = {key: getattr(self, key) for key in Cohort.model_fields}
        if self.images:
            values["images"] = self.images.model_copy(update={"root": None})
        return parse(Cohort, values)

    def variants(self, where: str = "methods") -> dict[str, Variants]:
        return {
            method: expand(
                method, block, shared=self.training, select=self.select, where=f"{where}.{method}"
            )
            for method, block in self.methods.items()
        }

    def trains_like(self, other: "Experiment | None") -> bool:
        """Whether both have the same data and folds, and each method here is as it is there."""
        if other is None:
            return False
        same = ("cohort", "held_out", "splits", "translator")
        theirs = other.variants()
        return all(getattr(self, key) == getattr(other, key) for key in same) and all(
            variants.settings.items() <= theirs[method].settings.items()
            for method, variants in self.variants().items()
            if method in theirs
        )

    @property
    def translator_kind(self) -> TranslatorKind:
        if self.translator.kind != "auto":
            return self.translator.kind
        if isinstance(self.domain, Rotations):
            return "rotation"
        return "stargan" if self.has_image_inputs else "gaussian"
