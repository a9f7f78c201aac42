"""Named rules that pick one of a sweep's points. They see source validation alone."""

from typing import Any

import pandas as pd

from fairpipe.settings.evaluation import Selection


def pick(
    validation: pd.DataFrame, selection: Selection, among: str | list[str], gap: str = "eo_gap"
) -> Any:
    """The best value of the keys `among`, by its means over the subsets and the other keys."""
    audited = validation[validation["subset"] != "none"]
    points = audited.groupby(among, sort=False, dropna=False)
    means = points[["auroc", "balanced_accuracy", gap]].mean()
    ranked = means.sort_values("auroc", ascending=False, kind="stable")
    if selection.rule == "smallest_gap_within":
        loss = ranked["balanced_accuracy"].max() - ranked["balanced_accuracy"]
        ranked = ranked[~(loss > selection.accuracy_loss)]
    if selection.rule != "best_auroc":
        ranked = ranked.sort_values(gap, kind="stable")
    return ranked.index[0]


def describe(selection: Selection, gap: str = "eo_gap") -> str:
    return {
        "best_auroc": "the best AUROC",
        "smallest_gap": f"the smallest {gap}",
        "smallest_gap_within": (
            f"the smallest {gap} within {selection.accuracy_loss:g} of the best balanced accuracy"
        ),
    }[selection.rule]
