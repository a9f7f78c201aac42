"""What a model decided on some rows, with all that is known of those rows."""

from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Self

import numpy as np

from fairpipe.fairness.scores import Booleans, Floats, Integers

Subset = tuple[int, ...]
"""Sensitive attributes, by their places in the config."""


@dataclass(frozen=True)
class Outcome:
    labels: Integers
    scores: Floats
    """A logit per row or, with more than two classes, rows x classes of log-odds."""
    decisions: Integers
    attributes: Integers
    """Rows x attributes, as codes from 0. A missing value is -1."""
    people: Integers | None = None
    """Whose each row is, as codes from 0. None if everyone has one row."""
    weights: Floats | None = None
    sites: Integers | None = None

    @property
    def classes(self) -> int:
        return 2 if self.scores.ndim == 1 else self.scores.shape[1]

    @property
    def correct(self) -> Booleans:
        return self.labels == self.decisions

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def at(self, rows: Integers | Booleans) -> Self:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: a[rows] for name, a in arrays.items() if a is not None})

    def groups(self, subset: Subset | None = None) -> Integers:
        return group_ids(self.attributes if subset is None else self.attributes[:, subset])


def nonempty_subsets(attributes: int) -> list[Subset]:
    sizes = range(1, attributes + 1)
    return [subset for size in sizes for subset in combinations(range(attributes), size)]


def each_and_all(attributes: int) -> list[Subset]:
    """The subsets whose groups are shown: each attribute alone, and all of them combined."""
    return list(dict.fromkeys([*((i,) for i in range(attributes)), tuple(range(attributes))]))


def _ranks(codes: Integers) -> Integers:
    if 0 <= codes.min(initial=0) <= codes.max(initial=0) < len(codes):  # counting beats sorting
        return (np.bincount(codes) > 0).cumsum()[codes] - 1
    return np.unique(codes, return_inverse=True)[1]


def group_ids(attributes: Integers) -> Integers:
    """An id per combination of values, or -1 for a row that lacks one or if there is none."""
    ids = np.zeros(len(attributes), dtype=np.int64)
    for column in attributes.T:
        ids = _ranks(ids * (column.max(initial=0) + 2) + column + 1)
    return np.where((attributes >= 0).all(1) & bool(attributes.shape[1]), ids, -1)
