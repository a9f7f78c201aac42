"""Named rules that pick a method, a sweep's point or a strength. They see validation alone."""

from typing import Any

import numpy as np
import pandas as pd

from fairpipe.fairness.gaps import Gaps
from fairpipe.fairness.outcome import Outcome
from fairpipe.fairness.policy import Policy
from fairpipe.fairness.verdict import judge

STANDING = ["worst_gap", "worst_low", "guesses"]


def policy_figures(outcome: Outcome, policy: Policy, least: int, shuffles: int) -> dict[str, float]:
    """The criterion's mean `gap` and `floor`, and the `merit` that the operating point seeks."""
    gaps = Gaps(outcome, policy.criterion, least)
    found = {"gap": gaps.mean(), "floor": gaps.floor(shuffles)}
    if policy.point.kind == "cost_ratio" and len(outcome.labels):
        worth = policy.point.worth(outcome.labels, outcome.row_weights, outcome.classes)
        found["merit"] = float(worth @ outcome.correct)
    return found


def standing(outcome: Outcome, policy: Policy) -> dict[str, float]:
    """What `within_tolerance` reads. None of it depends on the tolerance."""
    found = judge(outcome, policy).pooled
    return dict(zip(STANDING, (found.gap, found.low, float(not found.beats_guessing)), strict=True))


def pick(
    validation: pd.DataFrame,
    among: str | list[str],
    rule: str,
    accuracy_loss: float,
    largest_gap: float,
) -> Any:
    """The best value of the keys `among`, by its means over the subsets and the other keys."""
    audited = validation[validation["subset"] != "none"]
    columns = ["auroc", "merit", "gap", *(STANDING if rule == "within_tolerance" else [])]
    means = audited.groupby(among, sort=False, dropna=False)[columns].mean()
    ranked = means.sort_values("auroc", ascending=False, kind="stable")
    if rule == "within_tolerance":
        faults = [
            ranked["guesses"] > 0.5,
            ranked["worst_low"] > largest_gap,
            ~(ranked["worst_gap"] <= largest_gap),
        ]
        tier = np.select(faults, [3, 2, 1], 0)
        ranked = ranked[tier == tier.min()]
    if rule in ("smallest_gap_within", "within_tolerance"):
        ranked = ranked[~(ranked["merit"].max() - ranked["merit"] > accuracy_loss)]
    if rule != "best_auroc":
        ranked = ranked.sort_values("gap", kind="stable")
    return ranked.index[0]
