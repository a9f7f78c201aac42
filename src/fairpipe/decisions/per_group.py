"""Fairlearn's ThresholdOptimizer (Hardt, Price and Srebro, 2016). It needs each row's group."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from fairpipe.decisions import rule
from fairpipe.decisions.base import Fitting, Outputs
from fairpipe.errors import FairpipeError
from fairpipe.fairness.scores import Floats, Integers


class _StoredScores(BaseEstimator):  # type: ignore[misc]
    def fit(self, scores: Floats, labels: Integers, **_: Any) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def decision_function(self, scores: Floats) -> Floats:
        return scores[:, 0]


class PerGroup:
    """A group with too few validation rows of either class keeps the common threshold."""

    threshold = np.nan

    def __init__(self, fitting: Fitting) -> None:
        sample, self.subset = fitting.validation, fitting.subset
        if sample.outputs["logits"].shape[1] > 1:
            raise FairpipeError("threshold_optimizer takes a target of two classes. Drop it.")
        self.common = rule.fit(fitting)[None]
        attributes = sample.attributes[:, self.subset]
        groups, ids = np.unique(attributes, axis=0, return_inverse=True)
        cells = np.bincount(2 * ids + sample.labels, minlength=2 * len(groups)).reshape(-1, 2)
        usable = (groups >= 0).all(1) & (cells.min(1) >= fitting.min_cell_rows)
        self.groups = pd.MultiIndex.from_arrays(groups[usable].T)
        self.optimizer = ThresholdOptimizer(
            estimator=_StoredScores(),
            constraints="equalized_odds",
            objective="balanced_accuracy_score",
            predict_method="decision_function",
        )
        if (rows := usable[ids]).any():
            self.optimizer.fit(
                sample.outputs["logits"][rows].astype(np.float64),
                sample.labels[rows],
                sensitive_features=self._places(sample.attributes)[rows],
            )

    def decide(self, outputs: Outputs, attributes: Integers) -> tuple[Floats, Integers]:
        scores, decisions = self.common.decide(outputs)
        places = self._places(attributes)
        if (rows := places >= 0).any():
            decisions[rows] = self.optimizer.predict(
                scores[rows, None], sensitive_features=places[rows], random_state=0
            )
        return scores, decisions

    def _places(self, attributes: Integers) -> Integers:
        return self.groups.get_indexer(pd.MultiIndex.from_arrays(attributes[:, self.subset].T))


def fit(fitting: Fitting) -> Mapping[float | None, PerGroup]:
    return {None: PerGroup(fitting)}
