import numpy as np
import pytest
from numpy.testing import assert_allclose

from fairpipe.fairness.bootstrap import (
    RESAMPLED,
    Outcome,
    draw_weights,
    exceeds_noise,
    interval,
    resampled_auroc,
    resampled_decisions,
)
from fairpipe.fairness.metrics import compute_metrics


def resampled_metrics(outcome, weights, min_cell_rows):
    found = resampled_decisions(outcome, weights, min_cell_rows)
    found["auroc"] = resampled_auroc(outcome, weights)
    return np.array([found[name] for name in RESAMPLED])


@pytest.mark.parametrize(("rows", "classes"), [(1500, 2), (200, 3), (6, 2), (7, 3)])
def test_weights_give_what_the_resampled_rows_give(rows, classes):
    """In the small samples, some resamples miss a whole cell or class."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    scores = (rng.normal(size=(rows, classes)) + np.eye(classes)[labels]).round(1)
    scores, decisions = scores[:, 1] if classes == 2 else scores, scores.argmax(1)
    attributes = (np.arange(rows) // classes % 4 - (rows > 10))[:, None]
    data = {"labels": labels, "scores": scores, "decisions": decisions, "attributes": attributes}
    weights = draw_weights(rows, 8, rng)
    weights[:, -1] = 2 * (labels == 0)

    found = resampled_metrics(Outcome(**data), weights, min_cell_rows=1)
    for column, counts in zip(found.T, weights.T, strict=True):
        drawn = {name: np.repeat(values, counts, axis=0) for name, values in data.items()}
        expected = compute_metrics(**drawn, min_cell_rows=1, shuffles=1)
        assert_allclose(column, [expected[name] for name in RESAMPLED], atol=1e-12)


def test_the_interval_of_a_mean_is_the_textbook_one():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=400), draw_weights(400, 2000, rng)
    assert set(weights.sum(0)) == {400}
    estimate, low, high = interval(values @ weights / 400)
    assert estimate == pytest.approx(values.mean())
    margin = 1.96 * values.std() / 20
    assert (estimate - low, high - estimate) == pytest.approx((margin, margin), rel=0.1)


def test_a_gap_with_no_cells_to_compare_has_no_interval():
    labels = np.arange(12) % 2
    outcome = Outcome(labels, labels * 1.0, labels, np.arange(12)[:, None] // 6)
    weights = draw_weights(12, 20, np.random.default_rng(0))
    area, _, gap = resampled_metrics(outcome, weights, min_cell_rows=10)
    assert interval(area) == (1, 1, 1)
    assert np.isnan(interval(gap)).all()


@pytest.mark.parametrize(("true_gap", "least", "most"), [(0, 0, 0.12), (0.15, 0.9, 1)])
def test_a_fair_model_is_seldom_called_unfair_and_an_unfair_one_mostly(true_gap, least, most):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(100):
        labels, groups = rng.integers(2, size=1200), rng.integers(3, size=1200)
        correct = rng.random(1200) < 0.8 - true_gap * (groups == 0)
        outcome = Outcome(
            labels, labels * 1.0, np.where(correct, labels, 1 - labels), groups[:, None]
        )
        found = resampled_decisions(outcome, draw_weights(1200, 100, rng), 10)
        verdicts.append(exceeds_noise(found["eo_gap"], found["noise"]))
    assert least <= np.mean(verdicts) <= most
