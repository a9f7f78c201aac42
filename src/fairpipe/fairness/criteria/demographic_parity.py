"""Demographic parity, as a difference."""

from fairpipe.fairness.criterion import FLAGS, Criterion, Rate


def _given(number: int, name: str) -> Rate:
    return Rate(f"share given {name!r}", f"rows were given {name!r}", None, number)


CRITERION = Criterion(
    "demographic parity",
    "every group gets each decision equally often",
    rates=(FLAGS,),
    rate_of_class=_given,
)
