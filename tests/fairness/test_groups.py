import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from fairpipe.fairness.groups import group_figures
from fairpipe.fairness.operating import OperatingPoint
from fairpipe.fairness.outcome import Outcome


def test_calibration_is_measured_within_bins():
    # Told 25% and 75%, where 75% and 25% happen: right on average, and 50 points off in each bin.
    told = np.repeat([0.25, 0.75], 4)
    labels, groups = np.array([1, 1, 1, 0, 0, 0, 0, 1]), np.zeros(8, dtype=int)
    for happened, error in ((labels, 0.5), (1 - labels, 0)):
        outcome = Outcome(happened, np.log(told / (1 - told)), 1 * (told > 0.5), groups[:, None])
        found = group_figures(outcome, groups)
        assert [*found["predicted"], *found["observed"]] == pytest.approx([0.5, 0.5])
        assert found["calibration_error"] == pytest.approx([error])


@pytest.mark.parametrize("seed", range(5))
def test_each_group_s_weighted_auroc_is_scikit_learn_s(seed):
    rng = np.random.default_rng(seed)
    labels, groups, weights = rng.integers(2, size=400), rng.integers(-1, 3, 400), rng.random(400)
    scores = (labels + rng.normal(size=400)).round(1)
    outcome = Outcome(labels, scores, labels, groups[:, None], weights=weights)
    expected = [
        roc_auc_score(labels[at], scores[at], sample_weight=weights[at])
        for at in (groups == group for group in range(3))
    ]
    assert group_figures(outcome, groups)["auroc"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("kind", "value"),
    [("flag_rate", 0.1), ("sensitivity", 0.9), ("specificity", 0.95), ("cost_ratio", 4)],
)
def test_an_operating_point_s_threshold_is_the_best_of_all_cuts(seed, kind, value):
    rng = np.random.default_rng(seed)
    labels, weights = 1 * (rng.random(300) < 0.3), rng.random(300)
    scores = (labels + rng.normal(size=300)).round(1)  # with ties

    def merit(cut):
        flagged = scores > cut
        found = np.average(flagged, weights=weights * labels)
        cleared = np.average(~flagged, weights=weights * (1 - labels))
        share = np.average(flagged, weights=weights)
        return {
            "flag_rate": share * (share <= value),
            "sensitivity": (1 - share) * (found >= value),
            "specificity": share * (cleared >= value),
            "cost_ratio": -weights @ np.where(labels, value * ~flagged, flagged),
        }[kind]

    found = OperatingPoint(kind, value).threshold(labels, scores, weights)
    assert merit(found) == pytest.approx(max(map(merit, [-9, *scores])))
