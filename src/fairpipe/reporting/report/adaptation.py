"""Whether adapting the dial to a site helps, on this user's own sites."""

import pandas as pd

from fairpipe.evaluation.adaptation import Adaptation
from fairpipe.evaluation.evidence import Evidence
from fairpipe.fairness.scales import Scale
from fairpipe.reporting.report.page import Section
from fairpipe.reporting.report.words import gap_figure, percent
from fairpipe.reporting.table import Cell, Table

EFFECTS = {
    "helps": "On your data, adapting helps.",
    "costs": "On your data, adapting makes the groups more alike, but at a cost in accuracy.",
    "harms": "On your data, adapting does harm.",
    "unclear": "On your data, adapting is not shown to help or to harm.",
    "too_few_sites": "Too few sites were measured to tell whether adapting helps.",
}


def section(found: Adaptation, evidence: Evidence) -> Section:
    scale = evidence.policy.criterion.scale
    header = [
        f"{figure}, {state}"
        for figure in (f"Mean {scale.noun}", "Balanced accuracy")
        for state in ("not adapted", "adapted")
    ]
    strengths = [[f"{s:g}", *_cells(row, scale)] for s, row in found.by_strength.iterrows()]
    sites = [
        [row["held_out"], f"{row['strength']:g}", *_cells(row, scale)]
        for _, row in found.by_site.sort_values(["held_out", "strength"]).iterrows()
    ]
    return Section(
        "Does adapting to a site help?",
        [
            "`fairpipe adapt` refits the dial to one site, from that site's inputs alone. It was "
            "tried at each site, on a model that had never seen that site.",
            _effect(found, scale),
        ],
        tables=[Table("", ["Strength", *header], strengths)],
        folded=[Table("Each site, at each strength", ["Site", "Strength", *header], sites)],
    )


def _effect(found: Adaptation, scale: Scale) -> str:
    sites = found.at_strength
    gap, gap_adapted, accuracy, adapted = _cells(found.by_strength.loc[found.strength], scale)
    better, worse = (
        int((sign * (sites["gap"] - sites["gap_adapted"]) > 0).sum()) for sign in (1, -1)
    )
    sentence = (
        f"{EFFECTS[found.effect]} At strength {found.strength:g} it takes the mean {scale.noun} "
        f"from {gap} to {gap_adapted}, and balanced accuracy from {accuracy}% to {adapted}%. Of "
        f"{len(sites)} site(s), it makes {better} fairer and {worse} less fair."
    )
    if found.unmeasured:
        sentence += f" Another {found.unmeasured} had too few rows to try or to measure it."
    return sentence


def _cells(row: pd.Series, scale: Scale) -> list[Cell]:
    gaps = (gap_figure(row[name], scale) for name in ("gap", "gap_adapted"))
    return [*gaps, percent(row["balanced_accuracy"]), percent(row["balanced_accuracy_adapted"])]
