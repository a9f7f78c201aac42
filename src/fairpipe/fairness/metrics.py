"""Every metric of one model on one set of rows. docs/metrics.md defines them."""

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from fairpipe.errors import FairpipeError
from fairpipe.fairness import gaps
from fairpipe.fairness.gaps import mean_gaps, mean_or_nan
from fairpipe.fairness.scores import Floats, Integers, auroc, decided_score

METRICS = (
    *("auroc", "aupr", "accuracy", "balanced_accuracy", "f1", "worst_auroc", "mean_gap", "emd"),
    *("eo_gap", "eo_gap_max", "eo_gap_floor", "dp_gap", "dp_mean_gap", "score_sd"),
)


def compute_metrics(
    *,
    labels: Integers,
    scores: Floats,
    decisions: Integers,
    attributes: Integers,
    min_cell_rows: int = 10,
    shuffles: int = 200,
) -> dict[str, float]:
    """Accuracy and fairness of a model's output. What cannot be measured is NaN.

    `labels` and `decisions` number the classes from 0. `scores` holds a logit per row or, with
    more than two classes, rows x classes of log-odds. `attributes` is rows x the attributes whose
    combinations form the groups, as codes from 0, with -1 for a missing value.
    """
    labels, scores, decisions, attributes = map(np.asarray, (labels, scores, decisions, attributes))
    _check_arrays(labels, scores, decisions, attributes)
    if not len(labels):
        return dict.fromkeys(METRICS, np.nan)
    groups = gaps.group_ids(attributes)
    found = {
        **_performance(labels, scores, decisions),
        **_gaps_within_labels(labels, scores, decisions, groups, min_cell_rows, shuffles),
        **_gaps_across_labels(scores, decisions, groups, min_cell_rows),
        "worst_auroc": _worst_auroc(labels, scores, groups, min_cell_rows),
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
    if not np.isfinite(scores).all():
        raise FairpipeError("Some scores are not finite.")


def balanced_accuracy(labels: Integers, decisions: Integers) -> float:
    """The mean recall of the classes present. NaN if only one is."""
    recalls = [np.mean(decisions[labels == label] == label) for label in np.unique(labels)]
    return float(np.mean(recalls)) if len(recalls) > 1 else np.nan


def _performance(labels: Integers, scores: Floats, decisions: Integers) -> dict[str, float]:
    present = np.unique(labels)
    if len(present) < 2:
        precisions = []
    elif scores.ndim == 1:
        precisions = [average_precision_score(labels, scores)]
    else:
        precisions = [average_precision_score(labels == k, scores[:, k]) for k in present]
    scored = [1] if scores.ndim == 1 else present
    f1 = f1_score(labels, decisions, labels=scored, average="macro") if precisions else np.nan
    return {
        "auroc": auroc(labels, scores),
        "aupr": mean_or_nan(precisions),
        "accuracy": float(np.mean(labels == decisions)),
        "balanced_accuracy": balanced_accuracy(labels, decisions),
        "f1": f1,
        "score_sd": float(decided_score(scores).std()),
    }


def _gaps_within_labels(
    labels: Integers,
    scores: Floats,
    decisions: Integers,
    groups: Integers,
    min_rows: int,
    shuffles: int,
) -> dict[str, float]:
    by_label = gaps.comparable_cells(labels, groups, min_rows)
    own = scores if scores.ndim == 1 else scores[np.arange(len(labels)), labels]
    correct = labels == decisions
    in_decisions = [mean_gaps(correct, cells) for cells in by_label]
    rng = np.random.default_rng(0)
    return {
        "mean_gap": mean_or_nan((mean_gaps(own, cells) ** 2).mean() for cells in by_label),
        "emd": mean_or_nan(gaps.earth_movers_gaps(own, cells).mean() for cells in by_label),
        "eo_gap": mean_or_nan(pairs.mean() for pairs in in_decisions),
        "eo_gap_max": max((pairs.max() for pairs in in_decisions), default=np.nan),
        "eo_gap_floor": mean_or_nan(
            gaps.shuffled_gap(correct, cells, shuffles, rng) for cells in by_label
        ),
    }


def _gaps_across_labels(
    scores: Floats, decisions: Integers, groups: Integers, min_rows: int
) -> dict[str, float]:
    members = [rows for rows in gaps.rows_by_group(groups) if len(rows) >= min_rows]
    if len(members) < 2:
        return {"dp_gap": np.nan, "dp_mean_gap": np.nan}
    chosen = decisions if scores.ndim == 1 else decisions[:, None] == np.arange(scores.shape[1])
    return {
        "dp_gap": mean_gaps(chosen, members).mean(),
        "dp_mean_gap": (mean_gaps(scores, members) ** 2).mean(),
    }


def _worst_auroc(labels: Integers, scores: Floats, groups: Integers, min_rows: int) -> float:
    """Small cells are left out here too: one positive row would often set the minimum."""
    areas = []
    for rows in gaps.rows_by_group(groups):
        rows = rows[np.bincount(labels[rows])[labels[rows]] >= min_rows]
        areas.append(auroc(labels[rows], scores[rows]))
    return min((area for area in areas if not np.isnan(area)), default=np.nan)
