"""The report on a model at a new site."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from fairpipe.errors import listing
from fairpipe.evaluation.groups import decision_shares
from fairpipe.evaluation.site_check import SiteCheck
from fairpipe.evaluation.verdict import Site
from fairpipe.reporting.report import verdict
from fairpipe.reporting.report.page import Opening, Report, Section, render, render_unlabelled
from fairpipe.reporting.report.words import VERDICTS, as_stated, in_percent, percent
from fairpipe.reporting.table import Cell, Table

UNKNOWN = (
    "The rows have no labels, so the model's error rates here are unknown. Inputs that look "
    "familiar do not show that it is accurate or fair."
)


def check_report(check: SiteCheck) -> Report:
    opening = Opening(
        [*_flag_rate(check), _inputs_in_words(check), *_before(check)], check.cautions
    )
    sections = [_inputs(check), _decisions(check), *_tested(check)]
    if check.labelled:
        report = render(check.labelled, opening, sections)
    else:
        judged = [UNKNOWN, *verdict.without_labels(check.decided, check.verdict)]
        report = render_unlabelled(check.decided.title, check.verdict, judged, opening, sections)
    found = {
        "labelled": check.labelled is not None,
        "flag_rate": check.decided.rates(check.decided.chosen).get("flag_rate"),
        "inputs": [asdict(change) for change in check.inputs],
    }
    return replace(report, verdict=report.verdict | found)


def _flag_rate(check: SiteCheck) -> Iterator[str]:
    evidence = check.decided
    if evidence.binary:
        here, before = evidence.rates(evidence.chosen)["flag_rate"], check.tested_flag_rate
        against = "" if before is None else f", against {before:.1%} where it was tested"
        yield f"It flags {here:.1%} of these {len(evidence.rows):,} rows{against}."
        if evidence.policy.point.kind == "flag_rate":
            yield (
                f"The policy is to flag {evidence.policy.point.value:.1%}. `fairpipe adapt` sets "
                "that rate for a site."
            )


def _inputs_in_words(check: SiteCheck) -> str:
    if not check.inputs:
        return "Images are not compared with the training images."
    outside = [change.column for change in check.inputs if change.has_left_range]
    shifted = [c.column for c in check.inputs if c.has_shifted and not c.has_left_range]
    if not (outside or shifted):
        return "No input column has left its training range, or clearly shifted."
    found = {"left the training range": outside, "shifted": shifted}
    return " ".join(
        f"These inputs have {how}: {listing(columns)}." for how, columns in found.items() if columns
    )


def _before(check: SiteCheck) -> Iterator[str]:
    gaps = sorted(site.gap for site in check.tested if site.gap is not None)
    if check.tested_verdict:
        scale = check.decided.policy.criterion.scale
        sentence = f"Where it was tested, the verdict was {VERDICTS[check.tested_verdict].lower()}"
        if len(gaps) > 1:
            sentence += (
                f", and the worst {scale.noun} at each of {len(gaps)} sites ran from "
                f"{scale.spelled(gaps[0], unit=False)} to {scale.spelled(gaps[-1])}"
            )
        yield f"{sentence}."


def _inputs(check: SiteCheck) -> Section:
    rows: list[list[Cell]] = [
        [
            change.column,
            "out of range" if change.has_left_range else "shifted" if change.has_shifted else "",
            percent(change.moved),
            "-" if change.low is None else f"{change.low:g} to {change.high:g}",
            "-" if change.low is None else percent(change.outside),
        ]
        for change in sorted(check.inputs, key=lambda change: -change.moved)
    ]
    header = ["Input", "Finding", "Shift (%)", "Training range", "Rows outside it (%)"]
    note = (
        "The shift is the share of the rows that would have to change for the column to look as it "
        "did in training, beyond what chance explains. The range holds 99% of the training rows."
    )
    tables = [Table("", header, rows, [note])] if rows else []
    return Section("The inputs", [_inputs_in_words(check)], tables=tables)


def _decisions(check: SiteCheck) -> Section:
    evidence, shares = check.decided, decision_shares(check.decided)
    rows: list[list[Cell]] = [
        [group, f"{own['rows'].iloc[0]:,}", *map(in_percent, own[["share", "low", "high"]].values)]
        for group, own in shares.groupby("group", sort=False)
    ]
    decisions = ["Flagged"] if evidence.binary else [f"Given {c!r}" for c in evidence.classes]
    header = ["Group", "Rows", *(f"{decision} (%)" for decision in decisions)]
    notes = ["In brackets is a 95% interval."]
    notes += ["The data is restricted, so small groups are left out."] * evidence.restricted
    if not rows:
        return Section("Decisions by group", ["There is no group to show."])
    return Section("Decisions by group", tables=[Table("", header, rows, notes)])


def _tested(check: SiteCheck) -> Iterator[Section]:
    scale = check.decided.policy.criterion.scale
    found, worst = check.verdict, check.verdict.worst
    here = Site("These rows", found.rows, found.verdict, worst.gap, worst.low, worst.high)
    rows: list[list[Cell]] = [
        [s.site, f"{s.rows:,}", VERDICTS[s.verdict], as_stated((s.gap, s.low, s.high), scale)]
        for s in (here, *check.tested)
    ]
    if check.tested:
        header = ["Site", "Rows", "Verdict", f"Worst {scale.noun}"]
        yield Section("Beside the sites that it was tested on", tables=[Table("", header, rows)])
