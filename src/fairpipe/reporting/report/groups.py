"""Each group under the chosen model and under the baseline, so that levelling down shows."""

from collections.abc import Iterator

import pandas as pd

from fairpipe.errors import listing
from fairpipe.evaluation.intervals import outcome_of, site_name
from fairpipe.fairness.groups import FIGURES, group_figures
from fairpipe.reporting.report.answer import percent
from fairpipe.reporting.report.evidence import Evidence
from fairpipe.reporting.table import Cell, Table

HEADINGS = {
    "tpr": "True positive rate",
    "fpr": "False positive rate",
    "balanced_accuracy": "Balanced accuracy",
    "auroc": "AUROC",
    "predicted": "Predicted",
    "observed": "Observed",
    "calibration_error": "Calibration error",
}
COMPARED = ("tpr", "fpr", "balanced_accuracy", "auroc")
NOTICEABLE = 0.01


def measure(evidence: Evidence) -> pd.DataFrame:
    """A row per method, site and group, for the output that is fair to all attributes."""
    everything = "+".join(evidence.attributes)
    records = [
        record
        for output in evidence.outputs()
        if output["method"].iloc[0] in (evidence.chosen, evidence.baseline)
        and output["subset"].iloc[0] == everything
        for record in _groups_of(output, evidence)
    ]
    keys = ["method", "site", "single", "group"]
    table = pd.DataFrame(records, columns=[*keys, "rows", *FIGURES])
    return table.groupby(keys, sort=False).mean().reset_index()


def _groups_of(output: pd.DataFrame, evidence: Evidence) -> Iterator[dict[str, object]]:
    names = list(evidence.attributes)
    outcome = outcome_of(output, names)
    levels = output[names].astype(evidence.rows[names].dtypes.to_dict())  # for their order
    keys = {"method": output["method"].iloc[0], "site": site_name(output["held_out"].iloc[0])}
    for subset in [*([name] for name in names), *([names] if len(names) > 1 else [])]:
        for values, members in levels.reset_index(drop=True).groupby(subset, observed=True):
            rows = members.index.to_numpy()
            group = ", ".join(f"{n}: {value}" for n, value in zip(subset, values, strict=True))
            figures = group_figures(
                outcome.labels[rows],
                outcome.scores[rows],
                outcome.decisions[rows],
                evidence.min_cell_rows,
            )
            yield {**keys, "single": len(subset) == 1, "group": group, "rows": len(rows), **figures}


def over_sites(groups: pd.DataFrame, method: str) -> pd.DataFrame:
    """The groups of one attribute, each averaged over the sites by its rows there."""
    own = groups[(groups["method"] == method) & groups["single"]].set_index("group")
    figures = own[list(FIGURES)].astype(float)
    total, rows = (
        part.mul(own["rows"], axis=0).groupby("group", sort=False).sum()
        for part in (figures, figures.notna())
    )
    return total / rows


def levelling_down(evidence: Evidence, groups: pd.DataFrame) -> list[str]:
    change = over_sites(groups, evidence.chosen) - over_sites(groups, evidence.baseline)
    accuracy = change["balanced_accuracy"].dropna().sort_values()
    if not len(losers := accuracy[accuracy < -NOTICEABLE]):
        return []
    lost = listing((f"{group} ({100 * loss:.1f})" for group, loss in losers.items()), limit=4)
    verdict = (
        "Other groups gain."
        if (accuracy > NOTICEABLE).any()
        else "No group gains as much, so this may be levelling down."
    )
    return [
        f"Against {evidence.names[evidence.baseline]}, the model that is fair to all attributes "
        f"loses over a point of balanced accuracy for {lost}. {verdict}"
    ]


def tables(evidence: Evidence, groups: pd.DataFrame) -> Iterator[Table]:
    shown = [name for name in FIGURES if evidence.binary or name not in ("tpr", "fpr")]
    least = evidence.min_cell_rows
    calibration = (
        "Predicted is the mean probability, and observed the share that was "
        f"{'positive' if evidence.binary else 'right'}. The calibration error is their mean "
        "distance over ten bins."
    )
    if not evidence.known_scale:
        shown = [name for name in shown if name in COMPARED]
        calibration = "Calibration needs scores that are probabilities or log-odds."
    notes = [f"{calibration} A figure from fewer than {least} rows of a class is left out."]
    if evidence.compares:
        notes.append(f"In brackets, the change against {evidence.names[evidence.baseline]}.")
    for site, at_site in groups.groupby("site", sort=False):
        ours, theirs = (
            at_site[at_site["method"] == method].set_index("group")
            for method in (evidence.chosen, evidence.baseline)
        )
        rows: list[list[Cell]] = []
        for group, row in ours.iterrows():
            if evidence.restricted and row["rows"] < least:
                continue  # a few people with a rare combination of attributes can be recognized
            cells: list[Cell] = [group, f"{row['rows']:,.0f}"]
            for name in shown:
                change = 100 * (row[name] - theirs.loc[group, name])
                compared = evidence.compares and name in COMPARED and pd.notna(change)
                cells.append(f"{percent(row[name])}" + (f" ({change:+z.1f})" if compared else ""))
            rows.append(cells)
        title = site[0].upper() + site[1:] if site == site_name(None) else f"Site {site}"
        yield Table(title, ["Group", "Rows", *(HEADINGS[name] for name in shown)], rows, notes)
