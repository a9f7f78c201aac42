import numpy as np
import pandas as pd
import pytest

from fairpipe.fairness import selection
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
    columns=["variant", "subset", "auroc", "merit", "gap"],
)


def pick(validation, rule, among, largest_gap=0.1):
    return selection.pick(validation, among, rule.rule, rule.accuracy_loss, largest_gap)


@pytest.mark.parametrize(
    ("largest_gap", "guesser", "expected"),
    [(0.2, "", "close"), (0.05, "", "fair"), (0.05, "fair", "close"), (0.001, "", "fair")],
)
def test_a_policy_prefers_what_is_within_its_tolerance_but_never_a_guess(
    largest_gap, guesser, expected
):
    worst = VALIDATION.groupby("variant")["gap"].transform("max").fillna(1)
    guesses = 1.0 * (VALIDATION["variant"] == guesser)
    table = VALIDATION.assign(worst_high=worst, worst_low=worst - 0.06, guesses=guesses)
    assert pick(table, Selection(rule="within_tolerance"), "variant", largest_gap) == expected


def test_no_accuracy_is_given_up_for_a_gap_that_the_rows_cannot_judge():
    table = VALIDATION.assign(worst_high=VALIDATION["gap"] + 0.2, worst_low=0, guesses=0)
    assert pick(table, Selection(rule="within_tolerance"), "variant", 0.05) == "close"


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
    assert pick(VALIDATION.assign(gap=gap), Selection(rule="smallest_gap"), "variant") == "accurate"
