"""Named rules that pick a method, a sweep's point or a strength. They see validation alone."""

from typing import Any

import numpy as np
import pandas as pd

from fairpipe.fairness.gaps import Gaps
from fairpipe.fairness.logits import rows_by_cell
from fairpipe.fairness.metrics import balanced_accuracy
from fairpipe.fairness.outcome import Outcome
from fairpipe.fairness.policy import Policy
from fairpipe.fairness.scores import auroc
from fairpipe.fairness.verdict import judge

STANDING = ["worst_high", "worst_low", "guesses"]


def policy_figures(outcome: Outcome, policy: Policy, least: int, shuffles: int) -> dict[str, float]:
    """The criterion's mean `gap` and `floor`, and the `merit` that the operating point seeks."""
    gaps = Gaps(outcome, policy.criterion, least)
    return {"gap": gaps.mean(), "floor": gaps.floor(shuffles), **_merit(outcome, policy)}


def site_by_site(outcome: Outcome, policy: Policy, least: int) -> dict[str, float]:
    """Means over the sites, each taken apart. Pooled, their gaps would cancel and so flatter."""
    sites = np.zeros_like(outcome.labels) if outcome.sites is None else outcome.sites
    found, sizes = [], []
    for there in map(outcome.at, rows_by_cell(sites)):
        merit = balanced_accuracy(there.labels, there.decisions, there.weights)
        found.append(
            (_merit(there, policy).get("merit", merit), Gaps(there, policy.criterion, least).mean())
        )
        sizes.append(len(there.labels))
    merit, gap = np.ma.filled(np.ma.average(np.ma.masked_invalid(found), 0, sizes), np.nan)
    area = auroc(outcome.labels, outcome.scores, outcome.weights)
    return {"auroc": area, "merit": merit, "gap": gap}


def _merit(outcome: Outcome, policy: Policy) -> dict[str, float]:
    """Only where it is not the balanced accuracy."""
    if policy.point.kind != "cost_ratio" or not len(outcome.labels):
        return {}
    worth = policy.point.worth(outcome.labels, outcome.row_weights, outcome.classes)
    return {"merit": float(worth @ outcome.correct)}


def standing(outcome: Outcome, policy: Policy) -> dict[str, float]:
    """What `within_tolerance` reads. None of it depends on the tolerance."""
    found = judge(outcome, policy).pooled
    return dict(
        zip(STANDING, (found.high, found.low, float(not found.beats_guessing)), strict=True)
    )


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
        # By bounds alone, or a small group's noise would be chased at any cost in accuracy.
        faults = [
            ranked["guesses"] > 0.5,
            ranked["worst_low"] > largest_gap,
            ~(ranked["worst_high"] <= largest_gap),
        ]
        tier = np.select(faults, [3, 2, 1], 0)
        ranked = ranked[tier == tier.min()]
    if rule in ("smallest_gap_within", "within_tolerance"):
        ranked = ranked[~(ranked["merit"].max() - ranked["merit"] > accuracy_loss)]
    if rule != "best_auroc":
        ranked = ranked.sort_values("gap", kind="stable")
    return ranked.index[0]
