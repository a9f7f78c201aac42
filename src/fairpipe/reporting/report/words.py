"""How the report spells its figures."""

from collections.abc import Iterable
from math import isnan

from fairpipe.evaluation.verdict import Group
from fairpipe.fairness.scales import Scale
from fairpipe.reporting.table import Number

UNMEASURED = "not measurable"
VERDICTS = {"pass": "Pass", "fail": "Fail", "cannot_tell": "Cannot tell"}

Bounds = tuple[float | None, float, float]
"""An estimate, then its interval."""


def percent(value: float) -> Number:
    return Number(100 * value, 1)


def in_percent(figure: Bounds, unit: str = "", form: str = "z.1f") -> str:
    value, low, high = figure
    if value is None or isnan(value):
        return UNMEASURED
    return f"{100 * value:{form}}{unit} ({100 * low:{form}} to {100 * high:{form}})"


def as_stated(figure: Bounds, scale: Scale, *, unit: bool = False) -> str:
    """A difference in points, or a ratio."""
    value, low, high = figure
    if value is None or isnan(value):
        return UNMEASURED
    ends = (scale.spelled(end, unit=False) for end in sorted((low, high)))
    return f"{scale.spelled(value, unit)} ({' to '.join(ends)})"


def as_gap(figure: tuple[float, float, float], scale: Scale, *, unit: bool = False) -> str:
    value, low, high = map(scale.stated, figure)
    return as_stated((value, low, high), scale, unit=unit)


def gap_figure(gap: float, scale: Scale, *, unit: bool = False) -> str:
    return "-" if isnan(gap) else scale.spelled(scale.stated(gap), unit)


def group_name(group: Group) -> str:
    return ", ".join(f"{name}: {value}" for name, value in group.items())


def some(items: Iterable[str], limit: int = 4) -> str:
    """Parted by semicolons, since a group's name holds commas."""
    listed = list(items)
    more = f"; and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return "; ".join(listed[:limit]) + more


def mid_sentence(title: str) -> str:
    return title[0].lower() + title[1:] if title.startswith(("The ", "Your ")) else title
