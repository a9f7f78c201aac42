"""Equalized odds (Hardt, Price and Srebro, 2016)."""

from fairpipe.fairness.criterion import FALSE_ALARMS, MISSES, Criterion, Rate


def _misses(number: int, name: str) -> Rate:
    return Rate(f"miss rate for {name!r}", f"cases of {name!r} were found", number, number)


CRITERION = Criterion(
    "equalized odds",
    "within each true class, every group is decided correctly equally often",
    rates=(FALSE_ALARMS, MISSES),
    rate_of_class=_misses,
)
