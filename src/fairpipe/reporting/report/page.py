"""Assembles the page. Everything but the figures is escaped by the template."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import jinja2
import pandas as pd
from markupsafe import Markup

from fairpipe.reporting.report import answer, groups, plots
from fairpipe.reporting.report.evidence import Evidence
from fairpipe.reporting.style import styled
from fairpipe.reporting.table import Cell, Number, Table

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
    headline: str
    reason: Sequence[str]
    warnings: Sequence[str] = field(default_factory=list)
    command: str | None = None


@styled()
def render(evidence: Evidence, opening: Opening, more: Sequence[Section]) -> str:
    measured = groups.measure(evidence)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        title=evidence.title,
        opening=opening,
        findings=answer.findings(evidence),
        warnings=[
            *answer.weak_sites(evidence),
            *answer.nothing_helped(evidence),
            *opening.warnings,
            *groups.levelling_down(evidence, measured),
        ],
        sites=answer.by_site(evidence),
        sections=[_trade_off(evidence), _subsets(evidence), _groups(evidence, measured), *more],
    )


def _trade_off(evidence: Evidence) -> Section:
    text = ["Up and to the left is better. The grey band is the floor."]
    if not evidence.metrics["picked"].all():
        text.append(
            "A filled point is the one that source validation picks, averaged over the sites. "
            "Open points are the other settings, and numbers are strengths."
        )
    return Section(
        "Accuracy against gap",
        text,
        plots.legend(evidence),
        [(plots.trade_off(evidence, evidence.metrics), "Mean over sites and subsets")],
        [answer.by_method(evidence)],
    )


def _subsets(evidence: Evidence) -> Section:
    by_subset = dict(list(evidence.metrics.groupby("subset", sort=False)))
    subsets = sorted(by_subset, key=lambda subset: subset.count("+"))
    drawn = subsets if len(subsets) <= MOST_PANELS else [*evidence.attributes, subsets[-1]]
    shown = ["balanced_accuracy", "auroc", "eo_gap", "eo_gap_floor", "dp_gap"]
    means = evidence.picked.groupby(["subset", "method"])[shown].mean()
    rows: list[list[Cell]] = [
        [subset, evidence.label(method), *(Number(100 * v, 1) for v in means.loc[subset, method])]
        for subset in subsets
        for method in evidence.names
    ]
    header = ["Subset", "Method", "Balanced accuracy", "AUROC", "Gap", "Floor", "Parity gap"]
    return Section(
        "Each subset of the attributes",
        ["A subset's groups are the combinations of its attributes' values."],
        plots.legend(evidence),
        [(plots.trade_off(evidence, by_subset[subset], small=True), subset) for subset in drawn],
        folded=[Table("Every subset in figures", header, rows)],
    )


def _groups(evidence: Evidence, measured: pd.DataFrame) -> Section:
    pair = (evidence.chosen, evidence.baseline)
    ours, theirs = (groups.over_sites(measured, method) for method in pair)
    drawn = ["tpr", "fpr"] if evidence.binary else ["balanced_accuracy"]
    text = (
        f"{evidence.names[evidence.chosen]} at each site, when asked to be fair to all attributes. "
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
            if ours[name].notna().any()
        ],
        folded=list(groups.tables(evidence, measured)),
    )
