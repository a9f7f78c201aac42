"""Balanced accuracy with its bounds: whether it beats guessing, and who loses by a change."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fairpipe.fairness.outcome import Outcome
from fairpipe.fairness.scores import Booleans, Floats, Integers
from fairpipe.fairness.shares import by_person, tally

NEAR_CHANCE = 0.02
"""Balanced accuracy within this of guessing is no better."""
Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Accuracies:
    """Of each part of the rows. NaN where only one class occurs."""

    estimate: Floats
    low: Floats
    high: Floats
    beats_guessing: Booleans


def accuracies(outcome: Outcome, parts: Integers, count: int) -> Accuracies:
    shape = (count, outcome.classes)
    cells = tally(outcome, _cells(outcome, parts), outcome.correct, count * outcome.classes)
    share, lower, upper = (values.reshape(shape) for values in cells.bounded(Z_95))
    present = _classes_present(share)
    estimate = np.nansum(share, axis=1) / present
    # One person may stand in several classes, and then their margins add up in full.
    power = 2 if outcome.people is None else 1
    low = estimate - np.nansum((share - lower) ** power, axis=1) ** (1 / power) / present
    high = estimate + np.nansum((upper - share) ** power, axis=1) ** (1 / power) / present
    near = NEAR_CHANCE * _attainable(outcome, parts, count) if outcome.classes == 2 else NEAR_CHANCE
    return Accuracies(estimate, low, high, low > 1 / present + near)


def accuracy_changes(
    ours: Outcome, theirs: Outcome, parts: Integers, count: int
) -> tuple[Floats, Floats]:
    """For each part, our balanced accuracy minus theirs, and its standard error, pair by pair."""
    cells, shape = _cells(ours, parts), (count, ours.classes)
    gained = ours.correct.astype(np.float64) - theirs.correct
    sizes = tally(ours, cells, ours.correct, count * ours.classes).size
    cell, weight, gain = by_person(ours, cells, gained)
    with np.errstate(invalid="ignore", divide="ignore"):
        total = np.bincount(cell, weight, len(sizes))
        change = np.bincount(cell, gain, len(sizes)) / total
        influence = (gained - change[cells]) / total[cells]
        # A few people who all agree show no variance, so two who differ are allowed for.
        unseen = np.where(sizes > 0, 2 / sizes**2, 0).reshape(shape).sum(1)
    part, _, pull = by_person(ours, parts, np.nan_to_num(influence))
    present = _classes_present(change.reshape(shape))
    error = np.sqrt(np.bincount(part, pull**2, count) + unseen)
    return np.nansum(change.reshape(shape), axis=1) / present, error / present


def _cells(outcome: Outcome, parts: Integers) -> Integers:
    return np.where(parts >= 0, parts * outcome.classes + outcome.labels, -1)


def _classes_present(shares: Floats) -> Floats:
    present = (~np.isnan(shares)).sum(1)
    return np.where(present > 1, present, np.nan)


def _attainable(outcome: Outcome, parts: Integers, count: int) -> Floats:
    """The share of a perfect model's lead over guessing that is open at the rule's flag rate."""
    flagged, positive = (
        tally(outcome, parts, values == 1, count).share
        for values in (outcome.decisions, outcome.labels)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.minimum(flagged / positive, (1 - flagged) / (1 - positive))
