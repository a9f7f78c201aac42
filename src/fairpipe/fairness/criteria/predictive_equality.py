"""Predictive equality: equalized odds among the negatives alone."""

from fairpipe.fairness.criterion import FALSE_ALARMS, Criterion

CRITERION = Criterion(
    "predictive equality",
    "every group's negatives are wrongly flagged equally seldom",
    rates=(FALSE_ALARMS,),
)
