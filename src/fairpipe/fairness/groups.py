"""How a model treats one group: its rates, ranking and calibration."""

import numpy as np
from scipy.special import expit

from fairpipe.fairness.scores import Floats, Integers, auroc, decided_score

FIGURES = ("tpr", "fpr", "balanced_accuracy", "auroc", "predicted", "observed", "calibration_error")
BINS = 10


def group_figures(
    labels: Integers, scores: Floats, decisions: Integers, min_cell_rows: int
) -> dict[str, float]:
    """FIGURES, or NaN where a cell is too small.

    With more than two classes there are no rates, and calibration is that of the decided class.
    """
    binary = scores.ndim == 1
    found = dict.fromkeys(FIGURES, np.nan)
    sizes = np.bincount(labels)
    recalls = {
        k: np.mean(decisions[labels == k] == k) for k in np.flatnonzero(sizes >= min_cell_rows)
    }
    if binary:
        found |= {
            "tpr": recalls.get(np.int64(1), np.nan),
            "fpr": 1 - recalls.get(np.int64(0), np.nan),
        }
    if len(recalls) > 1:
        kept = sizes[labels] >= min_cell_rows
        found["balanced_accuracy"] = float(np.mean(list(recalls.values())))
        found["auroc"] = auroc(labels[kept], scores[kept])
    if len(labels) >= min_cell_rows:
        predicted = expit(decided_score(scores))
        happened = labels == (1 if binary else scores.argmax(1))
        bins = (predicted * BINS).astype(int).clip(max=BINS - 1)
        error = np.abs(np.bincount(bins, predicted - happened)).sum() / len(labels)
        found |= {
            "predicted": predicted.mean(),
            "observed": happened.mean(),
            "calibration_error": error,
        }
    return found
