"""The interval of a paired difference between two methods, by a bootstrap over groups of rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairpipe.evaluation import gaps
from fairpipe.evaluation.scores import Floats, Integers

RESAMPLES = 400
RESAMPLED = ("auroc", "balanced_accuracy", "eo_gap")


@dataclass(frozen=True)
class Outcome:
    """One model's output on the test rows, audited on one subset. See `compute_metrics`."""

    labels: Integers
    scores: Floats
    decisions: Integers
    attributes: Integers


def draw_weights(groups: int, resamples: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Groups x resamples: how often each group is drawn. The first column is the sample itself."""
    weights = np.ones((groups, 1 + resamples), dtype=np.uint8)
    for column in weights.T[1:]:
        column[:] = np.bincount(rng.integers(groups, size=groups), minlength=groups)
    return weights


def resampled_metrics(outcome: Outcome, weights: Floats, min_cell_rows: int) -> Floats:
    """RESAMPLED x the columns of `weights`. The cells compared are those of the sample itself."""
    labels, scores = outcome.labels, outcome.scores
    weights = weights.astype(np.float64, copy=False)  # sums of the drawn uint8 would wrap
    correct = labels == outcome.decisions
    present = np.unique(labels)
    blank = np.full(weights.shape[1], np.nan)

    def shares_correct(cells: gaps.Cells) -> Floats:
        return np.stack([correct[c] @ weights[c] / weights[c].sum(0) for c in cells], axis=-1)

    by_label = gaps.comparable_cells(labels, gaps.group_ids(outcome.attributes), min_cell_rows)
    with np.errstate(invalid="ignore"):  # a resample may miss a whole cell
        eo_gaps = [mean_of_known(gaps.pair_gaps(shares_correct(c)).T) for c in by_label]
        if len(present) < 2:
            area = balanced = blank
        else:
            columns = {1: scores} if scores.ndim == 1 else {k: scores[:, k] for k in present}
            area = mean_of_known(_auroc(labels == k, s, weights) for k, s in columns.items())
            balanced = mean_of_known(shares_correct(gaps.rows_by_group(labels)).T)
            balanced[np.isnan(area)] = np.nan  # the resample holds one class
        return np.stack([area, balanced, mean_of_known(eo_gaps or [blank])])


def interval(resampled: Floats) -> tuple[float, float, float]:
    """The estimate, and a 95% percentile interval."""
    if np.isnan(resampled[0]):
        return np.nan, np.nan, np.nan
    low, high = np.nanpercentile(resampled[1:], [2.5, 97.5])
    return float(resampled[0]), float(low), float(high)


def _auroc(positive: Integers, scores: Floats, weights: Floats) -> Floats:
    values, place = np.unique(scores, return_inverse=True)
    positives, negatives = (
        sparse.csr_array((side, (place, np.arange(len(place)))), (len(values), len(place)))
        @ weights
        for side in (positive.astype(np.float64), 1.0 - positive)
    )
    wins = (positives * (negatives.cumsum(0) - negatives / 2)).sum(0)
    return wins / (positives.sum(0) * negatives.sum(0))


def mean_of_known(rows: Iterable[Floats]) -> Floats:
    stacked = np.array(list(rows), dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return np.nansum(stacked, axis=0) / (~np.isnan(stacked)).sum(0)
