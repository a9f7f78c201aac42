"""Each group's figures as tables, and the warning of levelling down."""

from collections.abc import Iterator

import pandas as pd

from fairpipe.evaluation.evidence import Evidence
from fairpipe.evaluation.groups import accuracy_by_group, group_table, hidden_rows
from fairpipe.reporting.report.words import in_percent, mid_sentence, percent, some
from fairpipe.reporting.table import Cell, Table

HEADINGS = {
    "flag_rate": "Flag rate",
    "tpr": "True positive rate",
    "fpr": "False positive rate",
    "precision": "Precision",
    "balanced_accuracy": "Balanced accuracy",
    "auroc": "AUROC",
    "predicted": "Predicted",
    "observed": "Observed",
    "calibration_error": "Calibration error",
}
COMPARED = ("flag_rate", "tpr", "fpr", "precision", "balanced_accuracy", "auroc")
NOTICEABLE = 0.01
MOST_ROWS = 4000
"""In all the sites' tables together."""


def levelling_down(evidence: Evidence) -> list[str]:
    if not evidence.compares:
        return []
    changes = accuracy_by_group(evidence).sort_values("change")
    losers = changes[(changes["high"] < 0) & (changes["change"] < -NOTICEABLE)]
    if losers.empty:
        return []
    lost = some(
        f"{group}, by {in_percent(tuple(row), form='+.1f')}" for group, row in losers.iterrows()
    )
    others = (
        "Other groups clearly gain."
        if (changes["low"] > 0).any()
        else "No group clearly gains, so this may be levelling down."
    )
    baseline = mid_sentence(evidence.names[evidence.baseline])
    return [f"Against {baseline}, balanced accuracy clearly falls for {lost}. {others}"]


def tables(evidence: Evidence) -> Iterator[Table]:
    yield from _tables(evidence, by_site=False)
    if len(evidence.sites) > 1 and not evidence.restricted:
        yield from _tables(evidence, by_site=True)


def _tables(evidence: Evidence, by_site: bool) -> Iterator[Table]:
    ours, theirs = (
        group_table(evidence, method, by_site=by_site)
        for method in (evidence.chosen, evidence.baseline)
    )
    shown = [name for name in HEADINGS if name in ours]
    counts = [name for name in ("rows", "positives") if name in ours]
    compared = [name for name in COMPARED if name in ours and evidence.compares]
    changes, notes = 100 * (ours[compared] - theirs[compared]), _notes(evidence, shown)
    most = MOST_ROWS // len(evidence.sites) if by_site else MOST_ROWS
    for site, at_site in ours.groupby("site", sort=False) if by_site else [(None, ours)]:
        largest = (
            at_site.sort_values("rows", ascending=False, kind="stable").head(most).sort_index()
        )
        rows: list[list[Cell]] = []
        for index, row in largest.to_dict("index").items():
            cells: list[Cell] = [row["group"]]
            cells += ["-" if pd.isna(row[name]) else f"{row[name]:,.0f}" for name in counts]
            for name in shown:
                change = changes.at[index, name] if name in compared else None
                cells.append(
                    f"{percent(row[name])}" + ("" if pd.isna(change) else f" ({change:+z.1f})")
                )
            rows.append(cells)
        cut = [f"The {len(at_site) - most:,} smallest groups are not listed."] * (
            len(at_site) > most
        )
        header = ["Group", *map(str.capitalize, counts), *(HEADINGS[name] for name in shown)]
        yield Table(f"Site {site}" if by_site else "All tested rows", header, rows, [*notes, *cut])


def _notes(evidence: Evidence, shown: list[str]) -> list[str]:
    notes = ["In percent. A figure from a few rows is mostly chance."]
    if "predicted" in shown:
        notes.append(
            "Predicted is the mean probability, and observed the share that was "
            f"{'positive' if evidence.binary else 'right'}. The calibration error is their mean "
            "distance over ten bins."
        )
    else:
        notes.append("Calibration needs scores that are probabilities or log-odds.")
    if evidence.compares:
        baseline = mid_sentence(evidence.names[evidence.baseline])
        notes.append(f"In brackets, the change against {baseline}.")
    if evidence.restricted:
        notes.append(
            f"The data is restricted, so this table leaves out {hidden_rows(evidence):,} rows of "
            f"small groups, and the figures of groups with under {evidence.min_cell_rows} people "
            "of some class. The verdict counts them all."
        )
    return notes
