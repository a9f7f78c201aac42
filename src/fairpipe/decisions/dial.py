"""Fitting the dial: for one subset, the tilt that maximizes accuracy - strength x gap.

It fits on any base's outputs. Decisions are smoothed, so that rates have gradients. docs/dial.md
gives the reasoning.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from fairpipe.decisions.base import Fitting, Sample
from fairpipe.decisions.beliefs import cases_of, cells_of, memberships
from fairpipe.decisions.rule import Rule, Tilt
from fairpipe.fairness.calibration import log_probabilities
from fairpipe.fairness.criteria import CRITERIA
from fairpipe.fairness.criterion import Rate
from fairpipe.fairness.outcome import Subset
from fairpipe.fairness.policy import Policy
from fairpipe.fairness.scores import Floats, Integers, log_odds

MOST_GROUPS = 64
TEMPERATURE = 0.03
"""As a share of the logits' deviation."""
RIDGE = 3.0
"""Divided by the number of rows, so that few rows cannot buy a large tilt."""
ROW_VARIANCE = 0.2
"""p (1 - p) for a typical rate, of about 70%. Over a cell's size, it is that rate's variance."""
LEAST_SPREAD = 0.02
"""A membership that varies less is not scaled up further, or its noise would be."""
ITERATIONS = 60


def fit(fitting: Fitting) -> Mapping[float | None, Rule]:
    sample, subset, least = fitting.sample, fitting.subset, fitting.min_cell_rows
    policy = replace(fitting.policy, criterion=CRITERIA[fitting.settings["criterion"]])
    groups = _largest_groups(sample.attributes[:, subset], least)
    objective = Objective(sample, subset, groups, policy, least)
    rules = fit_strengths(objective, fitting.settings["strengths"])
    return {s: rule.at_point(fitting) if objective.quota else rule for s, rule in rules.items()}


def fit_strengths(objective: "Objective", strengths: Iterable[float]) -> dict[float | None, Rule]:
    parameters = objective.start
    rules: dict[float | None, Rule] = {}
    # Each strength starts from the last, so that neighbours can be interpolated.
    for strength in sorted({0.0, *strengths}):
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

    def __init__(
        self, sample: Sample, subset: Subset, groups: Integers, policy: Policy, least: int
    ) -> None:
        self.subset, self.groups, self.scale = subset, groups, policy.criterion.scale
        logits, point = log_probabilities(sample.outputs["logits"]), policy.point
        self.classes, self.rows = logits.shape
        margins = np.ptp(logits, axis=0) if self.classes > 2 else np.diff(logits, axis=0)
        self.unit = float(margins.std()) or 1.0
        self.logits = (logits / self.unit).astype(np.float32)
        self.shape = (self.classes, len(groups) + 1)

        labels, weights = cases_of(sample)
        worth = point.worth(labels, weights, self.classes)
        self.reward = worth.reshape(logits.shape).astype(np.float32)
        quota = point.quota(labels, weights)
        self.quota = quota and (quota[0].reshape(logits.shape).sum(0), quota[1])
        self.start = np.zeros(self.shape)
        if self.classes == 2:
            # With a rare class no logit lies near 0, and a fit that starts there finds no gradient.
            scores = np.tile(log_odds(sample.outputs["logits"]), 2)
            self.start[0, -1] = point.threshold(labels, scores, weights) / self.unit

        rates, cells = policy.criterion.rates_for(self.classes), cells_of(sample, subset, groups)
        relative = (sample.row_weights / sample.row_weights.mean())[:, None]
        self.terms = [
            (number, decided, (relative * members).astype(np.float32))
            for number, rate in enumerate(rates)
            for decided, members in _terms(rate, cells)
        ]
        counted = np.array([cells.sum(0) if r.among is None else cells[r.among] for r in rates])
        self.totals = (relative * counted).sum(1).clip(1e-6)
        sizes = (self.totals**2 / (relative**2 * counted).sum(1).clip(1e-6)).clip(1)
        self.noise = ROW_VARIANCE * (1 / sizes[:, :, None] + 1 / sizes[:, None])
        self.pair_weights = _pair_weights(counted.sum(1) >= least)

        self.given_class = any(rate.needs_labels for rate in rates)
        likely = memberships(sample.outputs, subset, self.groups, self.given_class)
        self.centres = likely.mean(1)
        self.scales = likely.std(1).clip(LEAST_SPREAD)
        self.features = (likely - self.centres[:, None]) / self.scales[:, None]

    def __call__(self, flat: Floats, strength: float) -> tuple[float, Floats]:
        """The value to minimize, and its gradient."""
        parameters = flat.reshape(self.shape)
        weights, offsets = np.hsplit(parameters.astype(np.float32), [-1])
        tilted = self.logits + offsets + (self.features @ weights[:, :, None])[..., 0]
        if self.quota:
            tilted[0] += _cut_for_quota(tilted[1] - tilted[0], *self.quota)
        chosen = np.exp(((tilted - tilted.max(0)) / TEMPERATURE).clip(-30))
        chosen /= chosen.sum(0)

        shares = np.zeros_like(self.totals)
        for rate, decided, members in self.terms:
            shares[rate] += chosen[decided] @ members / self.totals[rate]
        gaps, slopes = self.scale.smooth_gaps(shares, self.noise)
        ridge = RIDGE / self.rows
        value = (
            strength * (self.pair_weights * gaps).sum()
            - (self.reward * chosen).sum(dtype=np.float64)
            + ridge * (parameters[:, :-1] ** 2).sum()
        )

        by_share = 2 * strength * (self.pair_weights * slopes).sum(2) / self.totals
        by_chosen = -self.reward
        for rate, decided, members in self.terms:
            by_chosen[decided] += members @ by_share[rate].astype(np.float32)
        by_logit = chosen * (by_chosen - (chosen * by_chosen).sum(0)) / TEMPERATURE
        if self.quota:  # whoever is flagged more, the rows at the cut make way
            at_cut = self.quota[0] * chosen[0] * chosen[1]
            by_logit -= by_logit.sum(1, keepdims=True) * at_cut / at_cut.sum()
        by_weight = (by_logit[:, None] @ self.features)[:, 0] + 2 * ridge * parameters[:, :-1]
        by_offset = by_logit.sum(1)
        if strength == 0:  # the plain classifier: two classes have a threshold to find, more none
            by_weight[:] = 0
            if self.classes > 2:
                by_offset[:] = 0
        return float(value), np.column_stack([by_weight, by_offset]).ravel()

    def rule(self, parameters: Floats) -> Rule:
        weights = self.unit * parameters[:, :-1] / self.scales
        offsets, threshold = self.unit * parameters[:, -1], 0.0
        if self.classes == 2:  # the offsets become the threshold, which leaves scores calibrated
            offsets, threshold = np.zeros(2), offsets[0] - offsets[1]
        tilt = Tilt(
            subset=self.subset,
            given_class=self.given_class,
            groups=self.groups.tolist(),
            weights=weights.tolist(),
            offsets=(offsets - (weights * self.centres).sum(1)).tolist(),
        )
        return Rule(threshold=threshold, tilt=tilt)


def _terms(rate: Rate, cells: Floats) -> list[tuple[int, Floats]]:
    """Each decision that is a hit, with rows x groups: how far it counts for each."""
    classes = range(len(cells)) if rate.among is None else [rate.among]
    if rate.decided is None:
        return [(label, cells[label]) for label in classes]
    return [(rate.decided, cells[list(classes)].sum(0))]


def _cut_for_quota(margins: Floats, counted: Floats, share: float) -> float:
    def excess(cut: float) -> float:
        return counted @ expit((margins - cut) / TEMPERATURE) - share

    return brentq(excess, margins.min() - 1, margins.max() + 1, xtol=1e-7)


def _pair_weights(is_large: np.ndarray) -> Floats:
    """Rates x groups x groups: a mean over the pairs of large cells, and then over the rates."""
    compared = is_large[:, :, None] & is_large[:, None] & ~np.eye(is_large.shape[1], dtype=bool)
    pairs = compared.sum((1, 2), keepdims=True)
    return compared / pairs.clip(1) / max(np.count_nonzero(pairs), 1)


def _largest_groups(attributes: Integers, least: int) -> Integers:
    """Groups x attributes."""
    groups, sizes = np.unique(attributes, axis=0, return_counts=True)
    order = np.argsort(-sizes, kind="stable")
    return groups[order[(groups[order] >= 0).all(1) & (sizes[order] >= least)][:MOST_GROUPS]]
