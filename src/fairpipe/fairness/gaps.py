"""Gaps between groups. A cell is a group's rows with one true label.

Each gap is a mean over the pairs of cells within a label, then over labels. A cell with too few
rows is left out, and a gap with no pair to compare is NaN, never 0.
"""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpipe.fairness.scores import Floats, Integers

Cells = list[Integers]
"""The rows of each of the cells that are compared with one another."""


def group_ids(attributes: Integers) -> Integers:
    """An id per combination of values, or -1 for a row that lacks one or if there is none."""
    ids = np.zeros(len(attributes), dtype=np.int64)
    for column in attributes.T:
        ids = np.unique(ids * (column.max(initial=0) + 2) + column + 1, return_inverse=True)[1]
    return np.where((attributes >= 0).all(1) & bool(attributes.shape[1]), ids, -1)


def rows_by_group(groups: Integers, among: NDArray[np.bool_] | bool = True) -> Cells:
    rows = np.flatnonzero(among & (groups >= 0))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else []


def comparable_cells(labels: Integers, groups: Integers, min_rows: int) -> list[Cells]:
    """For each label that has two cells of `min_rows` or more, those cells."""
    by_label = (
        [cell for cell in rows_by_group(groups, labels == label) if len(cell) >= min_rows]
        for label in np.unique(labels)
    )
    return [cells for cells in by_label if len(cells) > 1]


def pair_gaps(values: Floats) -> Floats:
    """The absolute differences of all pairs along the last axis."""
    first, second = np.triu_indices(values.shape[-1], k=1)
    return np.abs(values[..., first] - values[..., second])


def mean_gaps(values: NDArray[Any], cells: Cells) -> Floats:
    """Between the cells' means: one per pair, and per column if `values` has columns."""
    return pair_gaps(np.stack([values[cell].mean(0) for cell in cells], axis=-1))


def earth_movers_gaps(values: Floats, cells: Cells) -> Floats:
    ordered = [np.sort(values[cell]) for cell in cells]
    return np.array([_wasserstein(a, b) for a, b in combinations(ordered, 2)])


def shuffled_gap(
    correct: NDArray[np.bool_], cells: Cells, shuffles: int, rng: np.random.Generator
) -> float:
    """The mean gap in the share correct if the rows were dealt to the cells at random."""
    sizes = np.array([len(cell) for cell in cells])
    hits = sum(int(correct[cell].sum()) for cell in cells)
    # Dealing the correct rows is a hypergeometric draw, so no row needs to move.
    return float(pair_gaps(rng.multivariate_hypergeometric(sizes, hits, shuffles) / sizes).mean())


def mean_or_nan(values: Iterable[float]) -> float:
    return float(np.mean(listed)) if (listed := list(values)) else np.nan


def _wasserstein(a: Floats, b: Floats) -> float:
    """The area between two sorted samples' quantile functions. SciPy would sort for every pair."""
    cuts = np.union1d(np.arange(len(a) + 1) * len(b), np.arange(len(b) + 1) * len(a))
    heights = np.abs(a[cuts[:-1] // len(b)] - b[cuts[:-1] // len(a)])
    return float(heights @ np.diff(cuts) / cuts[-1])
