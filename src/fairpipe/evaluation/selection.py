"""Named rules that pick one of a sweep's points. They see source validation alone."""

import pandas as pd

from fairpipe.settings.evaluation import Selection


def pick(validation: pd.DataFrame, selection: Selection) -> str:
    """The best variant of one method and held-out domain, by its means over subsets and seeds.

    Each held-out domain needs its own pick: it is a source in the other folds.
    """
    audited = validation[validation["subset"] != "none"]
    means = audited.groupby("variant", sort=False)[["auroc", "balanced_accuracy", "eo_gap"]].mean()
    ranked = means.sort_values("auroc", ascending=False, kind="stable")
    if selection.rule == "smallest_gap_within":
        loss = ranked["balanced_accuracy"].max() - ranked["balanced_accuracy"]
        ranked = ranked[~(loss > selection.accuracy_loss)]
    if selection.rule != "best_auroc":
        ranked = ranked.sort_values("eo_gap", kind="stable")
    return ranked.index[0]


def describe(selection: Selection) -> str:
    return {
        "best_auroc": "the best AUROC",
        "smallest_gap": "the smallest eo_gap",
        "smallest_gap_within": (
            f"the smallest eo_gap within {selection.accuracy_loss:g} of the best balanced accuracy"
        ),
    }[selection.rule]
