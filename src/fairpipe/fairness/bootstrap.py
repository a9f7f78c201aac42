"""Intervals, by a bootstrap over people. A resample is a column of weights, not a copy."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairpipe.fairness import gaps
from fairpipe.fairness.scores import Floats, Integers

RESAMPLES = 400
RESAMPLED = ("auroc", "balanced_accuracy", "eo_gap")
VALUES_AT_ONCE = 5_000_000

Weights = NDArray[np.uint8]
"""Rows x resamples: how often each row is drawn."""


@dataclass(frozen=True)
class Outcome:
    """One model's output on the test rows, audited on one subset. See `compute_metrics`."""

    labels: Integers
    scores: Floats
    decisions: Integers
    attributes: Integers


def draw_weights(people: int, resamples: int, rng: np.random.Generator) -> Weights:
    """The first column is the sample itself."""
    weights = np.ones((1 + resamples, people), dtype=np.uint8)
    for resample in weights[1:]:
        resample[:] = np.bincount(rng.integers(people, size=people), minlength=people)
    return weights.T


def resampled_decisions(
    outcome: Outcome, weights: Weights, min_cell_rows: int
) -> dict[str, Floats]:
    """Per resample: `balanced_accuracy`, `eo_gap`, and `noise`, the gap that chance alone adds.

    The cells compared are those of the sample itself.
    """
    labels, correct = outcome.labels, outcome.labels == outcome.decisions
    classes = gaps.rows_by_group(labels)
    by_label = gaps.comparable_cells(labels, gaps.group_ids(outcome.attributes), min_cell_rows)
    cells = [*classes, *(cell for compared in by_label for cell in compared)]
    shares = _shares(correct, cells, weights)
    errors = shares - np.array([correct[cell].mean() for cell in cells])[:, None]
    ends = np.cumsum([len(classes), *map(len, by_label)])
    blank = np.full(weights.shape[1], np.nan)

    def mean_gap(values: Floats) -> Floats:
        return mean_of_known([blank, *map(_mean_pair_gap, np.split(values, ends)[1:-1])])

    recalls = shares[: len(classes)]
    balanced = np.where((~np.isnan(recalls)).sum(0) > 1, mean_of_known(recalls), np.nan)
    return {"balanced_accuracy": balanced, "eo_gap": mean_gap(shares), "noise": mean_gap(errors)}


def resampled_auroc(outcome: Outcome, weights: Weights) -> Floats:
    labels, scores = outcome.labels, outcome.scores
    columns = {1: scores} if scores.ndim == 1 else {k: scores[:, k] for k in np.unique(labels)}
    return mean_of_known(_auroc(labels == k, s, weights) for k, s in columns.items())


def interval(resampled: Floats) -> tuple[float, float, float]:
    """The estimate, and a 95% interval.

    Resampling adds noise to every cell and so inflates a gap. The percentiles are therefore
    centred on the estimate, which they might otherwise not even hold.
    """
    if np.isnan(resampled[0]) or np.isnan(resampled[1:]).all():
        return float(resampled[0]), np.nan, np.nan
    spread = np.nanpercentile(resampled[1:], [2.5, 97.5]) - np.nanmean(resampled[1:])
    low, high = resampled[0] + spread
    return float(resampled[0]), float(low), float(high)


def exceeds_noise(gap: Floats, noise: Floats) -> bool:
    """Whether fewer than 5% of samples from a perfectly fair model would show such a gap."""
    return bool(gap[0] > np.nanpercentile(noise[1:], 95))


def mean_of_known(rows: Iterable[Floats]) -> Floats:
    stacked = np.array(list(rows), dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return np.nansum(stacked, axis=0) / (~np.isnan(stacked)).sum(0)


def _shares(correct: NDArray[np.bool_], cells: gaps.Cells, weights: Weights) -> Floats:
    """Cells x resamples. NaN where a resample misses a whole cell."""
    rows = np.concatenate(cells)
    slot = 2 * np.repeat(np.arange(len(cells)), list(map(len, cells))) + correct[rows]
    tally = _counter(slot, rows, (2 * len(cells), len(correct)))
    counts = np.hstack([tally @ piece for piece in _pieces(weights)]).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return counts[1::2] / (counts[1::2] + counts[::2])


def _mean_pair_gap(values: Floats) -> Floats:
    """Down each column, from its sorted values: cells can be too many to list their pairs."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(0)
    net_pairs = 2 * np.arange(len(values))[:, None] - (known - 1)
    with np.errstate(invalid="ignore"):
        return np.nansum(ordered * net_pairs, axis=0) / (known * (known - 1) / 2)


def _auroc(positive: NDArray[np.bool_], scores: Floats, weights: Weights) -> Floats:
    values, place = np.unique(scores, return_inverse=True)
    tally = _counter(2 * place + positive, np.arange(len(place)), (2 * len(values), len(place)))
    areas = []
    for piece in _pieces(weights):
        counts = tally @ piece
        negatives, positives = counts[::2], counts[1::2]
        below = negatives.cumsum(0, dtype=np.float64)
        wins = np.einsum("ij,ij->j", positives, below - negatives / 2)
        with np.errstate(invalid="ignore"):
            areas.append(wins / (positives.sum(0, dtype=np.float64) * below[-1]))
    return np.concatenate(areas)


def _counter(slots: Integers, rows: Integers, shape: tuple[int, int]) -> sparse.csc_array:
    """A matrix that adds each row's weight to its slot."""
    return sparse.csc_array((np.ones(len(rows), dtype=np.float32), (slots, rows)), shape)


def _pieces(weights: Weights) -> Iterable[NDArray[np.float32]]:
    """A few resamples at a time, to bound memory. Counts are exact in single precision."""
    step = max(VALUES_AT_ONCE // len(weights), 16)
    for start in range(0, weights.shape[1], step):
        yield weights[:, start : start + step].astype(np.float32, order="C")
