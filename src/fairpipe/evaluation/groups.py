"""Each group under the chosen model and under the baseline, so that levelling down shows."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from fairpipe.evaluation.evidence import Evidence
from fairpipe.fairness.accuracy import Z_95, accuracy_changes
from fairpipe.fairness.groups import group_figures
from fairpipe.fairness.outcome import each_and_all, group_ids
from fairpipe.fairness.scores import Booleans, Integers
from fairpipe.fairness.shares import tally
from fairpipe.fairness.verdict import RISK

CALIBRATION = ["predicted", "observed", "calibration_error"]


def group_table(evidence: Evidence, method: str, *, by_site: bool = False) -> pd.DataFrame:
    """A row for each group of each attribute, and of all combined, over all sites or at each."""
    shown = _shown_rows(evidence)
    outcome, rows = evidence.outcomes[method].at(shown), evidence.rows[shown]
    tables = []
    for subset in each_and_all(len(evidence.attributes)) if shown.any() else ():
        names = [evidence.attributes[index] for index in subset]
        codes = outcome.attributes[:, subset]
        if by_site and outcome.sites is not None:
            codes = np.column_stack([outcome.sites, codes])
        first, groups = _numbered(group_ids(codes))
        if len(first):
            examples = rows.iloc[first]
            keys = {
                "site": list(examples["domain"]) if by_site else None,
                "subset": "+".join(names),
                "group": [
                    ", ".join(f"{name}: {value}" for name, value in zip(names, values, strict=True))
                    for values in examples[names].itertuples(index=False)
                ],
            }
            tables.append(pd.DataFrame(keys | group_figures(outcome, groups)))
    if not tables:
        return pd.DataFrame(columns=["site", "subset", "group", "rows"])
    unknown = [] if evidence.known_scale else CALIBRATION
    unknown = unknown if evidence.has_scores else ["auroc", *CALIBRATION]
    return pd.concat(tables, ignore_index=True).drop(columns=unknown)


def decision_shares(evidence: Evidence) -> pd.DataFrame:
    """For the groups of each attribute, the share flagged or, of more classes, given each."""
    outcome, tables = evidence.outcomes[evidence.chosen].at(_shown_rows(evidence)), []
    for name, codes in zip(evidence.attributes, outcome.attributes.T, strict=True):
        groups = [f"{name}: {level}" for level in evidence.rows[name].cat.categories]
        for decision in [1] if evidence.binary else range(len(evidence.classes)):
            found = tally(outcome, codes, outcome.decisions == decision, len(groups))
            share, low, high = found.bounded(Z_95)
            figures = {"rows": found.rows, "share": share, "low": low, "high": high}
            tables.append(pd.DataFrame({"group": groups, "decision": decision, **figures}))
    return pd.concat(tables, ignore_index=True).query("rows > 0")


def hidden_rows(evidence: Evidence) -> int:
    return int((~_shown_rows(evidence)).sum())


def accuracy_by_group(evidence: Evidence) -> pd.DataFrame:
    """For the groups of each attribute, the `change` in balanced accuracy against the baseline.

    `low` and `high` hold for all the groups at once.
    """
    shown, tables = _shown_rows(evidence), []
    ours, theirs = (evidence.outcomes[m].at(shown) for m in (evidence.chosen, evidence.baseline))
    for name, codes in zip(evidence.attributes, ours.attributes.T, strict=True):
        levels = [f"{name}: {level}" for level in evidence.rows[name].cat.categories]
        change, error = accuracy_changes(ours, theirs, codes, len(levels))
        tables.append(pd.DataFrame({"change": change, "error": error}, levels))
    table = pd.concat(tables).dropna()
    margin = -NormalDist().inv_cdf(RISK / 2 / max(len(table), 1)) * table.pop("error")
    return table.assign(low=table["change"] - margin, high=table["change"] + margin)


def _numbered(ids: Integers) -> tuple[Integers, Integers]:
    """A row of each group, and each row's group, numbered without gaps."""
    values, first, groups = np.unique(ids, return_index=True, return_inverse=True)
    unknown = int(values[0] < 0)
    return first[unknown:], groups - unknown


def _shown_rows(evidence: Evidence) -> Booleans:
    """If the data is restricted, only the rows of large combinations of all the attributes.

    Every figure shown is then a sum over those, and so is any difference between two figures.
    What a total leaves over is several combinations, with enough people between them.
    """
    outcome, least = evidence.outcomes[evidence.chosen], evidence.min_cell_rows
    if not evidence.restricted:
        return np.full(len(outcome.labels), True)
    first, groups = _numbered(outcome.groups())
    cells = np.where(groups >= 0, groups * outcome.classes + outcome.labels, -1)
    people = tally(outcome, cells, outcome.correct, len(first) * outcome.classes).people
    # A few people of one class would show in a rate as plainly as a small group would.
    fewest = np.where(people > 0, people, len(cells)).reshape(len(first), outcome.classes).min(1)
    rising, hidden = np.argsort(fewest, kind="stable"), int((fewest < least).sum())

    def people_among_smallest(count: int) -> int:
        return evidence.rows["group_id"][np.isin(groups, rising[:count])].nunique()

    while 0 < hidden < len(rising) and (hidden < 2 or people_among_smallest(hidden) < least):
        hidden += 1
    return np.isin(groups, rising[hidden:])
