"""What a report is made from, whether by an experiment or by an audit of someone else's scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from fairpipe.evaluation.intervals import Resampled


@dataclass(frozen=True)
class Evidence:
    title: str
    rows: pd.DataFrame
    """As prepared: `row`, `label`, `group_id` and the attributes."""
    attributes: Sequence[str]
    names: Mapping[str, str]
    """Each method's title."""
    chosen: str
    baseline: str
    metrics: pd.DataFrame
    """On the test rows, for every variant and strength. `picked` marks validation's points."""
    outputs: Callable[[], Iterator[pd.DataFrame]]
    """The predictions at the picked points, one set of keys at a time."""
    min_cell_rows: int
    restricted: bool = False
    known_scale: bool = True
    """Whether the scores imply probabilities."""
    yardsticks: frozenset[str] = field(default_factory=frozenset)
    """The methods that need the attributes to decide."""

    @cached_property
    def resampled(self) -> Resampled:
        return Resampled.draw(self.outputs(), self.rows, self.min_cell_rows)

    @cached_property
    def picked(self) -> pd.DataFrame:
        return self.metrics[self.metrics["picked"]]

    @property
    def binary(self) -> bool:
        return len(self.rows["label"].cat.categories) == 2

    @property
    def compares(self) -> bool:
        return self.chosen != self.baseline

    def label(self, method: str) -> str:
        needs = " (needs the attributes)" if method in self.yardsticks else ""
        return self.names[method] + needs
