"""Equal opportunity (Hardt, Price and Srebro, 2016)."""

from fairpipe.fairness.criterion import MISSES, Criterion

CRITERION = Criterion(
    "equal opportunity", "every group's positives are found equally often", rates=(MISSES,)
)
