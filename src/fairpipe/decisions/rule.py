"""The rule that a stored model decides by. It needs no attribute, and is a few numbers."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import model_validator
from scipy.special import log_softmax

from fairpipe.decisions.base import Fitting, Outputs, Sample
from fairpipe.fairness.operating import OperatingPoint
from fairpipe.fairness.outcome import Subset
from fairpipe.fairness.scores import Floats, Integers, decide, log_odds
from fairpipe.settings.base import Settings


class Tilt(Settings):
    """Moves each class's logit by how likely the row is to belong to each group."""

    subset: Subset
    given_class: bool
    """Whether it reads p(g | y, x), for a criterion that looks at the true class, or p(g | x)."""
    groups: list[list[int]]
    """Groups x the subset's attributes."""
    weights: list[list[float]]
    """Classes x groups."""
    offsets: list[float]

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, values: Any) -> Any:
        if isinstance(values, dict) and "criterion" in values:
            values = dict(values)
            values["given_class"] = values.pop("criterion") == "equalized_odds"
        return values

    def applied(self, outputs: Outputs) -> Floats:
        groups = np.array(self.groups, dtype=np.int64).reshape(-1, len(self.subset))
        likely = memberships(outputs, self.subset, groups, self.given_class)
        moves = np.einsum("kng,kg->nk", likely, np.array(self.weights)) + self.offsets
        logits = outputs["logits"]
        return logits + (np.diff(moves) if logits.shape[1] == 1 else moves)


class Rule(Settings):
    threshold: float
    """For two classes. Of more, the one with the highest score is decided."""
    tilt: Tilt | None = None

    def decide(
        self, outputs: Outputs, attributes: Integers | None = None
    ) -> tuple[Floats, Integers]:
        scores = log_odds(self.tilt.applied(outputs) if self.tilt else outputs["logits"])
        return scores, decide(scores, self.threshold)

    def at_point(self, fitting: Fitting, sample: Sample) -> Self:
        """The same scores, with the threshold that meets the operating point on `sample`."""
        point = fitting.policy.point
        if point.kind == "flag_rate" and fitting.unlabelled:
            # It needs no label, so trained-on rows can sharpen it, unless their scores run higher.
            sample = fitting.validation
            sharper, weights = self._cut(point, fitting.unlabelled), sample.row_weights
            flagged = np.average(sharper.decide(sample.outputs)[1], weights=weights)
            variance = point.value * (1 - point.value) * (weights**2).sum() / weights.sum() ** 2
            if abs(flagged - point.value) <= 3 * np.sqrt(variance):
                return sharper
        return self._cut(point, sample)

    def _cut(self, point: OperatingPoint, sample: Sample) -> Self:
        threshold = point.threshold(sample.labels, self.decide(sample.outputs)[0], sample.weights)
        return self.model_copy(update={"threshold": threshold})

    def towards(self, other: Self, share: float) -> Self:
        """The rule `share` of the way to another strength's."""

        def mixed(ours: object, theirs: object) -> object:
            return ((1 - share) * np.array(ours) + share * np.array(theirs)).tolist()

        tilt = None
        if self.tilt and other.tilt:
            numbers = {
                name: mixed(getattr(self.tilt, name), getattr(other.tilt, name))
                for name in ("weights", "offsets")
            }
            tilt = self.tilt.model_copy(update=numbers)
        threshold = mixed(self.threshold, other.threshold)
        return self.model_copy(update={"threshold": threshold, "tilt": tilt})


def fit(fitting: Fitting) -> Mapping[float | None, Rule]:
    """One threshold for everyone."""
    return {None: Rule(threshold=0).at_point(fitting, fitting.validation)}


def log_probabilities(outputs: Outputs) -> Floats:
    """Classes x rows."""
    logits = outputs["logits"].T.astype(np.float64)
    return log_softmax(np.vstack([0 * logits, logits]) if len(logits) == 1 else logits, axis=0)


def memberships(outputs: Outputs, subset: Subset, groups: Integers, given_class: bool) -> Floats:
    """Classes x rows x groups: p(g | y, x), or else p(g | x) for every class."""
    by_class: np.ndarray = np.ones((), dtype=np.float32)
    for attribute, values in zip(subset, groups.T, strict=True):
        by_class = by_class * outputs[f"attribute_{attribute}"].swapaxes(0, 1)[..., values]
    if given_class:
        return by_class
    overall = np.einsum("kn,kng->ng", np.exp(log_probabilities(outputs)), by_class)
    return np.broadcast_to(overall.astype(np.float32), by_class.shape)
