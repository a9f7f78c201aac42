import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, softmax
from sklearn.metrics import roc_auc_score, roc_curve

from fairpipe.fairness.scores import best_threshold, checkpoint_score, decide, log_odds


def test_log_odds_set_each_class_against_the_rest():
    logits = np.random.default_rng(0).normal(size=(20, 5))
    assert_allclose(log_odds(logits), logit(softmax(logits, axis=1)))


def test_log_odds_stay_finite_where_a_probability_rounds_to_one():
    assert_allclose(log_odds(np.array([[1000.0, 0, 0]])), [[1000 - np.log(2), -1000, -1000]])


@pytest.mark.parametrize("seed", range(10))
def test_the_threshold_reaches_the_best_point_of_the_roc_curve(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random(100) < 0.3).astype(int)
    scores = (rng.normal(size=100) + labels + 5).round(seed % 3)
    decisions = decide(scores, best_threshold(labels, scores))
    false_rates, true_rates, _ = roc_curve(labels, scores)
    reached = decisions[labels == 1].mean() - decisions[labels == 0].mean()
    assert reached == pytest.approx(max(true_rates - false_rates))
    assert checkpoint_score(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


def test_the_threshold_lies_midway_across_a_clear_margin():
    assert best_threshold(np.array([0, 0, 1, 1]), np.array([1.0, 2, 6, 7])) == 4


def test_a_multi_class_checkpoint_is_judged_by_accuracy():
    assert checkpoint_score(np.array([0, 1, 2, 2]), np.eye(3)[[0, 1, 2, 0]]) == 0.75
