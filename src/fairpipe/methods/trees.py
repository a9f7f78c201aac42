"""Boosted trees, grown by scikit-learn and kept as tensors, so that they need no pickle."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairpipe.fairness.outcome import Subset
from fairpipe.methods.base import FittedAtOnce, Output, Problem
from fairpipe.settings.methods import TreesSettings


class Trees(FittedAtOnce[TreesSettings]):
    """Each buffer is trees x nodes. A leaf is its own child, and a tree never grown adds 0."""

    feature: Tensor
    left: Tensor
    right: Tensor
    cut: Tensor
    value: Tensor
    baseline: Tensor

    def __init__(self, settings: TreesSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        shape = (settings.rounds * problem.outputs, 2 * settings.leaves - 1)
        for name in ("feature", "left", "right"):
            self.register_buffer(name, torch.zeros(shape, dtype=torch.int32))
        for name in ("cut", "value"):
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))
        # A class that no training row has is never decided.
        self.register_buffer("baseline", torch.full((problem.outputs,), -30, dtype=torch.float64))

    def fit(
        self, x: NDArray[np.float32], y: NDArray[np.int64], weights: NDArray[Any] | None = None
    ) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier  # predicting does without it

        grown = HistGradientBoostingClassifier(
            learning_rate=self.settings.shrinkage,
            max_iter=self.settings.rounds,
            max_leaf_nodes=self.settings.leaves,
            l2_regularization=1.0,
            # It holds back a tenth of the rows, which must have some of each class.
            early_stopping=bool(np.bincount(y)[y].min() >= 20),
            random_state=torch.initial_seed(),
        ).fit(x, y, None if weights is None else weights / weights.mean())
        outputs = grown.classes_ if self.problem.outputs > 1 else np.array([0])
        if self.problem.outputs > 1 and len(outputs) == 2:  # one logit, against the first class
            self.baseline[outputs[0]], outputs = 0, outputs[1:]
        # scikit-learn has no public view of these trees. A test holds our copy to its predictions.
        self.baseline[outputs] = torch.from_numpy(grown._baseline_prediction[0]).to(self.baseline)
        for round_, predictors in enumerate(grown._predictors):
            for output, predictor in zip(outputs, predictors, strict=True):
                self._copy(predictor.nodes, round_ * self.problem.outputs + output)

    def _copy(self, nodes: NDArray[np.void], tree: int) -> None:
        itself = np.arange(len(nodes))
        for buffer, values in (
            (self.feature, nodes["feature_idx"]),
            (self.left, np.where(nodes["is_leaf"], itself, nodes["left"])),
            (self.right, np.where(nodes["is_leaf"], itself, nodes["right"])),
            (self.cut, nodes["num_threshold"]),
            (self.value, nodes["value"]),
        ):
            buffer[tree, : len(nodes)] = buffer.new_tensor(values.tolist())

    def forward(self, x: Tensor, subset: Subset) -> Output:
        node = torch.zeros((len(self.value), len(x)), dtype=torch.int64, device=x.device)
        while True:
            goes_left = x.T.gather(0, self.feature.gather(1, node).long()) <= self.cut.gather(
                1, node
            )
            child = torch.where(goes_left, self.left.gather(1, node), self.right.gather(1, node))
            if torch.equal(child.long(), node):
                break
            node = child.long()
        sums = self.value.gather(1, node).unflatten(0, (-1, self.problem.outputs)).sum(0)
        logits = (sums.T + self.baseline).float().contiguous()
        return Output(logits, {"score": logits})
