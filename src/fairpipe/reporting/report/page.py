"""Assembles the page. Everything but the figures is escaped by the template."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from fairpipe.evaluation.evidence import Evidence, by_rows
from fairpipe.evaluation.groups import group_table
from fairpipe.evaluation.verdict import Verdict
from fairpipe.reporting.report import answer, groups, plots, verdict
from fairpipe.reporting.report.words import gap_figure, percent
from fairpipe.reporting.style import styled
from fairpipe.reporting.table import Cell, Table
from fairpipe.storage import write_text

MOST_PANELS = 15


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    legend: Sequence[tuple[Markup, str]] = ()
    figures: Sequence[tuple[Markup, str]] = ()
    """Each with its caption."""
    tables: Sequence[Table] = ()
    folded: Sequence[Table] = ()
    """Tables that open on a click."""


@dataclass(frozen=True)
class Opening:
    about: Sequence[str]
    """Which model the verdict is about."""
    warnings: Sequence[str] = field(default_factory=list)
    command: str | None = None
    model: dict[str, Any] | None = None
    """The same as `about`, for verdict.json."""


@dataclass(frozen=True)
class Report:
    html: str
    verdict: dict[str, Any]
    summary: list[str]
    """The page's opening, for a terminal."""

    def write(self, folder: Path) -> list[Path]:
        write_text(folder / "report.html", self.html)
        content = self.verdict | {"summary": self.summary}
        text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
        write_text(folder / "verdict.json", f"{text}\n")
        return [folder / "report.html", folder / "verdict.json"]


@styled()
def render(evidence: Evidence, opening: Opening, more: Sequence[Section]) -> Report:
    headline, judged = verdict.headline(evidence), verdict.sentences(evidence)
    findings = answer.findings(evidence)
    warnings = [
        *answer.missed_point(evidence),
        *answer.weak_sites(evidence),
        *opening.warnings,
        *groups.levelling_down(evidence),
    ]
    html = _template().render(
        title=evidence.title,
        headline=headline,
        judged=judged,
        opening=opening,
        findings=findings,
        warnings=warnings,
        sites=answer.by_site(evidence),
        sections=[_trade_off(evidence), _subsets(evidence), _groups(evidence), *more],
    )
    summary = [headline, *judged, *opening.about, *findings, *(f"Warning: {w}" for w in warnings)]
    return Report(html, evidence.verdict.as_json() | {"model": opening.model}, summary)


def render_unlabelled(
    title: str, found: Verdict, judged: list[str], opening: Opening, sections: Sequence[Section]
) -> Report:
    headline = {
        "fail": "Fail: a group is shown to be served worse than the tolerance allows.",
        "cannot_tell": "Cannot tell: without labels, the model cannot be shown to be fair.",
    }[found.verdict]
    html = _template().render(
        title=title,
        headline=headline,
        judged=judged,
        opening=opening,
        findings=[],
        warnings=opening.warnings,
        sites=Table("", [], []),
        sections=sections,
    )
    summary = [headline, *judged, *opening.about, *(f"Warning: {w}" for w in opening.warnings)]
    return Report(html, found.as_json() | {"model": None}, summary)


def _template() -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("page.html")


def _trade_off(evidence: Evidence) -> Section:
    text = ["Up and to the left is better. The grey band is the floor."]
    if not evidence.metrics["picked"].all():
        text.append(
            "A filled point is the one that source validation picks. "
            "Open points are the other settings, and numbers are strengths."
        )
    return Section(
        "Accuracy against gap",
        text,
        plots.legend(evidence),
        [(plots.trade_off(evidence, evidence.metrics), "Mean over subsets and rows")],
        [answer.by_method(evidence)],
    )


def _subsets(evidence: Evidence) -> Section:
    by_subset = dict(list(evidence.metrics.groupby("subset", sort=False)))
    subsets = sorted(by_subset, key=lambda subset: subset.count("+"))
    drawn = subsets if len(subsets) <= MOST_PANELS else [*evidence.attributes, subsets[-1]]
    shown = ["balanced_accuracy", "auroc", "gap", "floor"]
    means, scale = (
        by_rows(evidence.picked, ["subset", "method"], shown),
        evidence.policy.criterion.scale,
    )
    rows: list[list[Cell]] = [
        [
            subset,
            evidence.label(method),
            *map(percent, own[:2]),
            *(gap_figure(gap, scale) for gap in own[2:]),
        ]
        for subset in subsets
        for method in evidence.names
        for own in [list(means.loc[subset, method])]
    ]
    header = ["Subset", "Method", "Balanced accuracy", "AUROC", f"Mean {scale.noun}", "Floor"]
    note = (
        f"A gap is measured at each site, without the cells of under {evidence.min_cell_rows} rows "
        "there. Sites count by their rows."
    )
    return Section(
        "Each subset of the attributes",
        ["A subset's groups are the combinations of its attributes' values."],
        plots.legend(evidence),
        [(plots.trade_off(evidence, by_subset[subset], small=True), subset) for subset in drawn],
        folded=[Table("Every subset in figures", header, rows, [note])],
    )


def _groups(evidence: Evidence) -> Section:
    pair = (evidence.chosen, evidence.baseline)
    tables = (group_table(evidence, method) for method in pair)
    ours, theirs = (t[t["subset"].isin(evidence.attributes)].set_index("group") for t in tables)
    drawn = ["tpr", "fpr"] if evidence.binary else ["balanced_accuracy"]
    text = (
        f"{evidence.names[evidence.chosen]}, when asked to be fair to all attributes. "
        "A gap can close because the worse-off group gains, or because the other loses."
    )
    keys = zip(evidence.names, plots.legend(evidence), strict=True)
    return Section(
        "Each group",
        [text] if evidence.compares else [],
        [key for method, key in keys if method in pair],
        [
            (plots.group_rates(evidence, ours, theirs, name, groups.HEADINGS[name]), "All sites")
            for name in drawn
            if name in ours and ours[name].notna().any()
        ],
        folded=list(groups.tables(evidence)),
    )
