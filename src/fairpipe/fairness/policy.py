"""A policy: which errors matter, how large a gap is too large, and where the threshold lies."""

from dataclasses import dataclass

from fairpipe.errors import FairpipeError
from fairpipe.fairness.criteria import CRITERIA
from fairpipe.fairness.criterion import Criterion
from fairpipe.fairness.operating import OperatingPoint

DEFAULT_CRITERION = "equalized_odds"


@dataclass(frozen=True)
class Policy:
    criterion: Criterion = CRITERIA[DEFAULT_CRITERION]
    stated_tolerance: float | None = None
    point: OperatingPoint = OperatingPoint()  # noqa: RUF009 (it is frozen)

    @property
    def tolerance(self) -> float:
        """As users state it: the largest difference, or the least ratio."""
        stated = self.stated_tolerance
        return self.criterion.scale.default_tolerance if stated is None else stated

    @property
    def largest_gap(self) -> float:
        return self.criterion.scale.stated(self.tolerance)

    def check(self, classes: int) -> None:
        remedy = "or make the target two classes with `positive`."
        if classes > 2 and self.point.kind != "balanced":
            raise FairpipeError(
                f"policy: a {self.point.kind.replace('_', ' ')} needs a target of two classes, "
                f"and this one has {classes}. Drop the operating point, {remedy}"
            )
        if classes > 2 and self.criterion.rate_of_class is None:
            able = " or ".join(name for name, c in CRITERIA.items() if c.rate_of_class)
            raise FairpipeError(
                f"policy: {self.criterion.name} needs a target of two classes, and this one has "
                f"{classes}. Use {able}, {remedy}"
            )
