"""Intervals, by a bootstrap over people. A resample is a column of counts, not a copy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairpipe.fairness.accuracy import Z_95
from fairpipe.fairness.criterion import Criterion
from fairpipe.fairness.gaps import Gaps
from fairpipe.fairness.outcome import Outcome, each_and_all
from fairpipe.fairness.scores import Booleans, Floats, Integers, mean_of_known

RESAMPLES = 400
FLOOR_SHUFFLES = 200
VALUES_AT_ONCE = 5_000_000

Draws = NDArray[np.uint8]
"""Rows x resamples: how often each row is drawn. The first column is the sample itself."""


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def draw_people(people: int, resamples: int = RESAMPLES) -> Draws:
    """Always the same, so that models on the same people are compared pair by pair."""
    rng, draws = np.random.default_rng(0), np.ones((1 + resamples, people), dtype=np.uint8)
    for resample in draws[1:]:
        resample[:] = np.bincount(rng.integers(people, size=people), minlength=people)
    return draws.T


def draw_rows(outcome: Outcome, resamples: int = RESAMPLES) -> Draws:
    if outcome.people is None:
        return draw_people(len(outcome.labels), resamples)
    people, person = np.unique(outcome.people, return_inverse=True)
    return draw_people(len(people), resamples)[person]


@dataclass(frozen=True)
class MeanGap:
    """Noise only ever widens a mean gap, by at most the floor. Its bounds allow for that."""

    resampled: Floats
    floor: float

    @classmethod
    def of(cls, outcome: Outcome, criterion: Criterion, least: int, draws: Draws) -> Self:
        """Over the groups of each attribute, and of all of them combined."""
        subsets = each_and_all(outcome.attributes.shape[1])
        each = [Gaps(outcome, criterion, least, subset) for subset in subsets]
        floor = mean_of_known(np.array(gaps.floor(FLOOR_SHUFFLES)) for gaps in each)
        return cls(mean_of_known(resampled_gap(gaps, draws) for gaps in each), float(floor))

    @property
    def interval(self) -> Interval:
        """For the true gap, which is 0 for a fair model."""
        gap, margin = self.resampled[0], _margin(self.resampled)
        # Small cells can agree by luck in every resample, so the floor bounds the margin too.
        high = gap + max(margin, self.floor)
        return Interval(gap, *np.clip([gap - self.floor - margin, high], 0, 1))

    def minus(self, other: Self) -> Interval:
        """Each side is granted its own floor, or the more accurate would seem the fairer."""
        change = self.resampled - other.resampled
        margin = _margin(change)
        return Interval(
            change[0], change[0] - self.floor - margin, change[0] + other.floor + margin
        )


def resampled_gap(gaps: Gaps, draws: Draws) -> Floats:
    """The cells compared are those of the sample itself."""
    by_rate = (_shares(gaps.outcome, rate.cells, rate.hits, draws) for rate in gaps.rates)
    return mean_of_known([np.full(draws.shape[1], np.nan), *map(gaps.scale.mean_gap, by_rate)])


def resampled_accuracy(outcome: Outcome, draws: Draws) -> Floats:
    """Balanced."""
    recalls = _shares(outcome, outcome.labels, outcome.correct, draws)
    return np.where((~np.isnan(recalls)).sum(0) > 1, mean_of_known(recalls), np.nan)


def resampled_auroc(outcome: Outcome, draws: Draws) -> Floats:
    labels, scores = outcome.labels, outcome.scores
    columns = {1: scores} if scores.ndim == 1 else {k: scores[:, k] for k in np.unique(labels)}
    return mean_of_known(_auroc(outcome, labels == k, s, draws) for k, s in columns.items())


def interval(resampled: Floats) -> Interval:
    """The estimate, and a 95% interval.

    Resampling adds noise to every cell and so inflates a gap. The percentiles are therefore
    centred on the estimate, which they might otherwise not even hold.
    """
    if np.isnan(resampled[0]) or np.isnan(resampled[1:]).all():
        return Interval(float(resampled[0]), np.nan, np.nan)
    spread = np.nanpercentile(resampled[1:], [2.5, 97.5]) - np.nanmean(resampled[1:])
    low, high = resampled[0] + spread
    return Interval(float(resampled[0]), float(low), float(high))


def _margin(resampled: Floats) -> float:
    known = resampled[1:][~np.isnan(resampled[1:])]
    return float(Z_95 * known.std()) if len(known) else np.nan


def _shares(outcome: Outcome, cells: Integers, hits: Booleans, draws: Draws) -> Floats:
    """Cells x resamples. NaN where a resample misses a whole cell."""
    counts = np.hstack(list(_counted(outcome, cells, hits, draws))).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return counts[1::2] / (counts[1::2] + counts[::2])


def _auroc(outcome: Outcome, positive: Booleans, scores: Floats, draws: Draws) -> Floats:
    areas = []
    for counts in _counted(outcome, _runs(scores, positive), positive, draws):
        negatives, positives = counts[::2], counts[1::2]
        below = negatives.cumsum(0, dtype=np.float64)
        wins = np.einsum("ij,ij->j", positives, below - negatives / 2)
        with np.errstate(invalid="ignore"):
            areas.append(wins / (positives.sum(0, dtype=np.float64) * below[-1]))
    return np.concatenate(areas)


def _runs(scores: Floats, positive: Booleans) -> Integers:
    """Each row's rank. Neighbours of one class share theirs, since their order changes no AUROC."""
    ranks = np.unique(scores, return_inverse=True)[1]
    has_positives, has_negatives = (np.bincount(ranks, own) > 0 for own in (positive, ~positive))
    is_tie = has_positives & has_negatives
    starts = (has_positives[1:] != has_positives[:-1]) | is_tie[1:] | is_tie[:-1]
    return np.r_[0, starts.cumsum()][ranks]


def _counted(outcome: Outcome, cells: Integers, hits: Booleans, draws: Draws) -> Iterable[Floats]:
    """The weight of each cell's misses, then its hits, for a few resamples at a time."""
    rows = np.flatnonzero(cells >= 0)
    weights, slots = outcome.row_weights[rows].astype(np.float32), 2 * cells[rows] + hits[rows]
    tally = sparse.csc_array((weights, (slots, rows)), (2 * cells.max() + 2, len(cells)))
    step = max(VALUES_AT_ONCE // len(draws), 16)
    for start in range(0, draws.shape[1], step):
        # Unweighted counts are exact in single precision.
        yield tally @ draws[:, start : start + step].astype(np.float32, order="C")
