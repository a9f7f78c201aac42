"""The impact ratio. At its default tolerance it is the four-fifths rule."""

from fairpipe.fairness.criterion import FLAGS, Criterion
from fairpipe.fairness.scales import RATIO

CRITERION = Criterion(
    "the impact ratio",
    "every group is flagged nearly as often as the one that is flagged most",
    rates=(FLAGS,),
    scale=RATIO,
)
