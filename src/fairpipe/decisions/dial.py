"""Fitting the dial: for one subset, the tilt that maximizes accuracy - strength x gap.

Decisions are smoothed, so that rates have gradients. docs/dial.md gives the reasoning.
"""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize

from fairpipe.decisions.base import Fitting, Sample
from fairpipe.decisions.rule import Rule, Tilt, log_probabilities, memberships
from fairpipe.fairness.scores import Floats, Integers, best_threshold, log_odds
from fairpipe.settings.experiment import Subset
from fairpipe.settings.methods import Criterion

MOST_GROUPS = 64
TEMPERATURE = 0.03
"""As a share of the logits' deviation."""
RIDGE = 3.0
"""Divided by the number of rows, so that few rows cannot buy a large tilt."""
ITERATIONS = 60


def fit(fitting: Fitting) -> Mapping[float | None, Rule]:
    sample, criterion = fitting.left_out or fitting.validation, fitting.settings["criterion"]
    objective = Objective(sample, fitting.subset, criterion, fitting.min_cell_rows)
    parameters = np.zeros(objective.shape)
    if objective.classes == 2:
        # With a rare class no logit lies near 0, and a fit that starts there finds no gradient.
        scores = log_odds(sample.outputs["logits"])
        parameters[0, -1] = best_threshold(sample.labels, scores) / objective.unit
    rules: dict[float | None, Rule] = {}
    # Each strength starts from the last, so that neighbours can be interpolated.
    for strength in sorted({0.0, *fitting.settings["strengths"]}):
        found = minimize(
            objective,
            parameters.ravel(),
            args=(strength,),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": ITERATIONS, "ftol": 1e-6},
        )
        parameters = found.x.reshape(objective.shape)
        rules[strength] = objective.rule(parameters)
    return rules


class Objective:
    """Its parameters are classes x (groups + 1): a weight for each group, then an offset."""

    def __init__(self, sample: Sample, subset: Subset, criterion: Criterion, least: int) -> None:
        self.subset, self.criterion = subset, criterion
        logits = log_probabilities(sample.outputs)
        self.classes, self.rows = logits.shape
        margins = np.ptp(logits, axis=0) if self.classes > 2 else np.diff(logits, axis=0)
        self.unit = float(margins.std()) or 1.0
        self.logits = (logits / self.unit).astype(np.float32)

        is_label = sample.labels == np.arange(self.classes)[:, None]
        # As for every method, two classes count equally and more than two by their sizes.
        counted = is_label.sum(1, keepdims=True).clip(1) * 2 if self.classes == 2 else self.rows
        self.reward = (is_label / counted).astype(np.float32)

        self.groups, in_group = _largest_groups(sample.attributes[:, subset], least)
        self.in_group = in_group.astype(np.float32)
        self.in_rate = is_label if criterion == "equalized_odds" else np.ones_like(is_label)
        sizes = self.in_rate @ self.in_group
        self.sizes = sizes.clip(1)
        compared = (sizes >= least)[:, :, None] & (sizes >= least)[:, None]
        compared &= ~np.eye(len(self.groups), dtype=bool)
        pairs = compared.sum((1, 2), keepdims=True)
        self.pair_weights = compared / pairs.clip(1) / max(np.count_nonzero(pairs), 1)
        self.noise = 0.2 * (1 / self.sizes[:, :, None] + 1 / self.sizes[:, None])

        likely = memberships(sample.outputs, subset, self.groups, criterion)
        self.centres = likely.mean(1)
        self.scales = likely.std(1).clip(0.02)
        self.features = (likely - self.centres[:, None]) / self.scales[:, None]
        self.shape = (self.classes, len(self.groups) + 1)

    def __call__(self, flat: Floats, strength: float) -> tuple[float, Floats]:
        """The value to minimize, and its gradient."""
        parameters = flat.reshape(self.shape)
        weights, offsets = np.hsplit(parameters.astype(np.float32), [-1])
        tilted = self.logits + offsets + (self.features @ weights[:, :, None])[..., 0]
        chosen = np.exp(((tilted - tilted.max(0)) / TEMPERATURE).clip(-30))
        chosen /= chosen.sum(0)

        rates = (chosen * self.in_rate) @ self.in_group / self.sizes
        differences = rates[:, :, None] - rates[:, None]
        # |d|, rounded off where d is within sampling noise, which is not worth any accuracy.
        gaps = np.sqrt(differences**2 + self.noise)
        ridge = RIDGE / self.rows
        value = (
            strength * (self.pair_weights * gaps).sum()
            - (self.reward * chosen).sum(dtype=np.float64)
            + ridge * (parameters[:, :-1] ** 2).sum()
        )

        by_rate = 2 * strength * (self.pair_weights * differences / gaps).sum(2) / self.sizes
        by_chosen = by_rate.astype(np.float32) @ self.in_group.T * self.in_rate - self.reward
        by_logit = chosen * (by_chosen - (chosen * by_chosen).sum(0)) / TEMPERATURE
        by_weight = (by_logit[:, None] @ self.features)[:, 0] + 2 * ridge * parameters[:, :-1]
        gradient = np.column_stack([by_weight, by_logit.sum(1)])
        if strength == 0:  # the plain classifier, which has a threshold to find or nothing at all
            gradient[:, : -1 if self.classes == 2 else None] = 0
        return float(value), gradient.ravel()

    def rule(self, parameters: Floats) -> Rule:
        weights, offsets = (
            self.unit * parameters[:, :-1] / self.scales,
            self.unit * parameters[:, -1],
        )
        # With two classes the offset becomes the threshold, and so leaves the scores calibrated.
        threshold = offsets[0] - offsets[1] if self.classes == 2 else 0.0
        kept = offsets * (self.classes > 2) - (weights * self.centres).sum(1)
        tilt = Tilt(
            subset=self.subset,
            criterion=self.criterion,
            groups=self.groups.tolist(),
            weights=weights.tolist(),
            offsets=kept.tolist(),
        )
        return Rule(threshold=threshold, tilt=tilt)


def _largest_groups(attributes: Integers, least: int) -> tuple[Integers, Integers]:
    """Groups x attributes, and rows x groups: who is in each."""
    groups, ids, sizes = np.unique(attributes, axis=0, return_inverse=True, return_counts=True)
    order = np.argsort(-sizes, kind="stable")
    kept = order[(groups[order] >= 0).all(1) & (sizes[order] >= least)][:MOST_GROUPS]
    return groups[kept], ids[:, None] == kept
