"""The rule that a stored model decides by. It needs no attribute, and is a few numbers."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy.special import log_softmax

from fairpipe.decisions.base import Fitting, Outputs
from fairpipe.fairness.scores import Floats, Integers, best_threshold, decide, log_odds
from fairpipe.settings.base import Settings
from fairpipe.settings.experiment import Subset
from fairpipe.settings.methods import Criterion


class Tilt(Settings):
    """Moves each class's logit by how likely the row is to belong to each group."""

    subset: Subset
    criterion: Criterion
    groups: list[list[int]]
    """Groups x the subset's attributes."""
    weights: list[list[float]]
    """Classes x groups."""
    offsets: list[float]

    def applied(self, outputs: Outputs) -> Floats:
        groups = np.array(self.groups, dtype=np.int64).reshape(-1, len(self.subset))
        likely = memberships(outputs, self.subset, groups, self.criterion)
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
    sample = fitting.validation
    return {None: Rule(threshold=best_threshold(sample.labels, log_odds(sample.outputs["logits"])))}


def log_probabilities(outputs: Outputs) -> Floats:
    """Classes x rows."""
    logits = outputs["logits"].T.astype(np.float64)
    return log_softmax(np.vstack([0 * logits, logits]) if len(logits) == 1 else logits, axis=0)


def memberships(outputs: Outputs, subset: Subset, groups: Integers, criterion: Criterion) -> Floats:
    """Classes x rows x groups: p(g | y, x) for equalized odds, and p(g | x) for parity."""
    given_class: np.ndarray = np.ones((), dtype=np.float32)
    for attribute, values in zip(subset, groups.T, strict=True):
        given_class = given_class * outputs[f"attribute_{attribute}"].swapaxes(0, 1)[..., values]
    if criterion == "equalized_odds":
        return given_class
    overall = np.einsum("kn,kng->ng", np.exp(log_probabilities(outputs)), given_class)
    return np.broadcast_to(overall.astype(np.float32), given_class.shape)
