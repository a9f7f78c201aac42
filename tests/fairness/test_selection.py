import numpy as np
import pandas as pd
import pytest

from fairpipe.fairness.selection import pick
from fairpipe.settings.evaluation import Selection

VALIDATION = pd.DataFrame(
    [
        ("unmeasured", "sex", 0.60, 0.800, np.nan),
        ("uneven", "sex", 0.99, 0.800, 0.00),
        ("uneven", "age", 0.61, 0.800, 0.40),
        ("accurate", "sex", 0.90, 0.800, 0.15),
        ("close", "sex", 0.88, 0.795, 0.10),
        ("fair", "sex", 0.70, 0.700, 0.02),
        ("fair", "none", 1.20, 1.000, np.nan),  # would win every rule if it were counted
    ],
    columns=["variant", "subset", "auroc", "balanced_accuracy", "eo_gap"],
)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"rule": "best_auroc"}, "accurate"),
        ({"rule": "smallest_gap"}, "fair"),
        ({"rule": "smallest_gap_within"}, "close"),
        ({"rule": "smallest_gap_within", "accuracy_loss": 0}, "accurate"),
        ({"rule": "smallest_gap_within", "accuracy_loss": 0.2}, "fair"),
    ],
)
def test_each_rule_picks_its_point_by_the_mean_over_audited_subsets(settings, expected):
    assert pick(VALIDATION, Selection(**settings), "variant") == expected


@pytest.mark.parametrize("gap", [np.nan, 0.1])
def test_when_gaps_do_not_decide_the_best_auroc_does(gap):
    assert (
        pick(VALIDATION.assign(eo_gap=gap), Selection(rule="smallest_gap"), "variant") == "accurate"
    )
