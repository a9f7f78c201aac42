"""The contract between a way of deciding and the stage that evaluates it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from fairpipe.fairness.scores import Floats, Integers
from fairpipe.settings.experiment import Subset

Outputs = Mapping[str, NDArray[Any]]
"""A network's "logits", and its `Output.extras`."""


@dataclass(frozen=True)
class Sample:
    outputs: Outputs
    labels: Integers
    attributes: Integers


@dataclass(frozen=True)
class Fitting:
    """All that a way of deciding may learn from. It holds no test row."""

    validation: Sample
    left_out: Sample | None
    """Training rows, each as seen by a network that was not trained on it."""
    subset: Subset
    settings: Mapping[str, Any]
    """The method's `MethodEntry.decision_settings`."""
    min_cell_rows: int


class Decider(Protocol):
    threshold: float

    def decide(self, outputs: Outputs, attributes: Integers) -> tuple[Floats, Integers]:
        """Scores and decisions."""


Fit = Callable[[Fitting], Mapping[float | None, Decider]]
"""Gives a decider for each strength, or a single one under None."""
