"""Every metric of one model on one set of rows. docs/metrics.md defines them."""

import numpy as np
from numpy.typing import ArrayLike

from fairpipe.errors import FairpipeError
from fairpipe.fairness.criteria import CRITERIA
from fairpipe.fairness.gaps import Gaps, mean_or_nan
from fairpipe.fairness.logits import earth_movers_gap, rows_by_cell, squared_mean_gap
from fairpipe.fairness.outcome import Outcome
from fairpipe.fairness.scores import (
    Booleans,
    Floats,
    Integers,
    auroc,
    counts_by_score,
    decided_score,
)

METRICS = (
    *("auroc", "aupr", "accuracy", "balanced_accuracy", "f1", "worst_auroc", "mean_gap", "emd"),
    *("eo_gap", "eo_gap_max", "eo_gap_floor", "dp_gap", "dp_mean_gap", "score_sd"),
)
OF_SCORES = ("auroc", "aupr", "worst_auroc", "mean_gap", "emd", "dp_mean_gap", "score_sd")


def compute_metrics(
    *,
    labels: ArrayLike,
    scores: ArrayLike,
    decisions: ArrayLike,
    attributes: ArrayLike,
    min_cell_rows: int = 10,
    shuffles: int = 200,
) -> dict[str, float]:
    """Accuracy and fairness of a model's output. What cannot be measured is NaN.

    `labels` and `decisions` number the classes from 0. `scores` holds a logit per row or, with
    more than two classes, rows x classes of log-odds. `attributes` is rows x the attributes whose
    combinations form the groups, as codes from 0, with -1 for a missing value.
    """
    outcome = Outcome(*map(np.asarray, (labels, scores, decisions, attributes)))
    _check_arrays(outcome.labels, outcome.scores, outcome.decisions, outcome.attributes)
    return measure(outcome, min_cell_rows, shuffles)


def measure(outcome: Outcome, min_cell_rows: int = 10, shuffles: int = 200) -> dict[str, float]:
    if not np.isfinite(outcome.scores).all():
        raise FairpipeError("Some scores are not finite.")
    if not outcome.row_weights.any():
        return dict.fromkeys(METRICS, np.nan)
    odds = Gaps(outcome, CRITERIA["equalized_odds"], min_cell_rows)
    found = {
        **_performance(outcome),
        **_between_logits(outcome, min_cell_rows),
        "eo_gap": odds.mean(),
        "eo_gap_max": odds.largest(),
        "eo_gap_floor": odds.floor(shuffles),
        "dp_gap": Gaps(outcome, CRITERIA["demographic_parity"], min_cell_rows).mean(),
        "worst_auroc": _worst_auroc(outcome, min_cell_rows),
    }
    return {name: float(found[name]) for name in METRICS}


def _check_arrays(
    labels: Integers, scores: Floats, decisions: Integers, attributes: Integers
) -> None:
    for name, values in {"labels": labels, "scores": scores, "decisions": decisions}.items():
        if values.dtype.kind not in "biuf" or not 1 <= values.ndim <= 1 + (name == "scores"):
            raise FairpipeError(f"{name} must be an array of numbers, with an entry per row.")
    if attributes.ndim != 2 or not len(labels) == len(scores) == len(decisions) == len(attributes):
        raise FairpipeError("Every array needs one entry per row, and attributes two dimensions.")
    if attributes.dtype.kind != "i":
        raise FairpipeError("attributes must be signed integer codes, as from pandas.factorize.")
    classes = 2 if scores.ndim == 1 else scores.shape[1]
    if not np.isin([labels, decisions], range(classes)).all():
        raise FairpipeError(
            f"labels and decisions must number the classes from 0 to {classes - 1}. "
            "With more than two, scores needs a column for each."
        )


def balanced_accuracy(
    labels: Integers, decisions: Integers, weights: Floats | None = None
) -> float:
    """The mean recall of the classes present. NaN if only one is."""
    weights = np.ones(len(labels)) if weights is None else weights
    places = np.unique(labels, return_inverse=True)[1]
    found, totals = (np.bincount(places, w) for w in (weights * (labels == decisions), weights))
    recalls = found[totals > 0] / totals[totals > 0]
    return float(recalls.mean()) if len(recalls) > 1 else np.nan


def _performance(outcome: Outcome) -> dict[str, float]:
    labels, scores, weights = outcome.labels, outcome.scores, outcome.weights
    present = np.unique(labels[outcome.row_weights > 0])
    columns = {1: scores} if scores.ndim == 1 else {k: scores[:, k] for k in present}
    aupr = f1 = np.nan
    if len(present) > 1:
        aupr = mean_or_nan(
            _average_precision(labels == k, own, weights) for k, own in columns.items()
        )
        f1 = mean_or_nan(
            _f1(labels == k, outcome.decisions == k, outcome.row_weights) for k in columns
        )
    return {
        "auroc": auroc(labels, scores, weights),
        "aupr": aupr,
        "accuracy": float(np.average(outcome.correct, weights=weights)),
        "balanced_accuracy": balanced_accuracy(labels, outcome.decisions, weights),
        "f1": f1,
        "score_sd": float(decided_score(scores).std()),
    }


def _average_precision(positive: Booleans, scores: Floats, weights: Floats | None) -> float:
    _, positives, negatives = counts_by_score(positive, -scores, weights)
    precisions = positives.cumsum() / (positives + negatives).cumsum()
    return float(precisions @ positives / positives.sum())


def _f1(positive: Booleans, flagged: Booleans, weights: Floats) -> float:
    return float(2 * weights @ (positive & flagged) / (weights @ positive + weights @ flagged))


def _between_logits(outcome: Outcome, least: int) -> dict[str, float]:
    labels, scores, groups = outcome.labels, outcome.scores, outcome.groups()
    own = scores if scores.ndim == 1 else scores[np.arange(len(labels)), labels.astype(np.int64)]
    cells = (rows_by_cell(np.where(labels == k, groups, -1), least) for k in np.unique(labels))
    by_label = [same_label for same_label in cells if len(same_label) > 1]
    members = rows_by_cell(groups, least)
    return {
        "mean_gap": mean_or_nan(squared_mean_gap(own, cells) for cells in by_label),
        "emd": mean_or_nan(earth_movers_gap(own, cells) for cells in by_label),
        "dp_mean_gap": squared_mean_gap(scores, members) if len(members) > 1 else np.nan,
    }


def _worst_auroc(outcome: Outcome, least: int) -> float:
    """Small cells are left out here too: one positive row would often set the minimum."""
    labels, weights, areas = outcome.labels.astype(np.int64), outcome.row_weights, []
    for rows in rows_by_cell(outcome.groups(), 2 * least):
        rows = rows[np.bincount(labels[rows])[labels[rows]] >= least]
        areas.append(auroc(labels[rows], outcome.scores[rows], weights[rows]))
    return min((area for area in areas if not np.isnan(area)), default=np.nan)
