"""The report's opening: how the chosen model did, and what of that is more than chance."""

from math import isnan

import numpy as np

from fairpipe.errors import listing
from fairpipe.evaluation.intervals import site_name
from fairpipe.fairness import bootstrap
from fairpipe.fairness.scores import Floats
from fairpipe.reporting.notes import NEAR_CHANCE
from fairpipe.reporting.report.evidence import Evidence
from fairpipe.reporting.table import Cell, Number, Table

UNMEASURED = "not measurable"


def percent(value: float) -> Number:
    return Number(100 * value, 1)


def with_interval(resampled: Floats, *, signed: bool = False, unit: str = "") -> str:
    """In percent. Only a difference can lie outside 0 to 100."""
    value, low, high = 100 * np.clip(bootstrap.interval(resampled), -signed, 1)
    form = "+z.1f" if signed else "z.1f"
    if isnan(value):
        return UNMEASURED
    return f"{value:{form}}{unit}" + ("" if isnan(low) else f" ({low:{form}} to {high:{form}})")


def against_floor(evidence: Evidence, method: str, site: str | None = None) -> str:
    found = evidence.resampled.of(method, site)
    if isnan(found["eo_gap"][0]):
        return UNMEASURED
    beyond = bootstrap.exceeds_noise(found["eo_gap"], found["noise"])
    return "above" if beyond else "not distinguishable"


def against_baseline(evidence: Evidence, method: str, site: str | None = None) -> str:
    _, low, high = bootstrap.interval(_change(evidence, method, "eo_gap", site))
    if isnan(low):
        return UNMEASURED
    return "smaller" if high < 0 else "larger" if low > 0 else "not distinguishable"


def findings(evidence: Evidence) -> list[str]:
    method, baseline = evidence.chosen, evidence.names[evidence.baseline]
    found, theirs = evidence.resampled.of(method), evidence.resampled.of(evidence.baseline)
    accuracy = f"Its balanced accuracy is {with_interval(found['balanced_accuracy'], unit='%')}"
    if evidence.compares and not isnan(theirs["balanced_accuracy"][0]):
        accuracy += f", against {percent(theirs['balanced_accuracy'][0])}% for {baseline}"
    if isnan(found["eo_gap"][0]):
        return [
            f"{accuracy}.",
            f"Its gap cannot be measured: no two groups have {evidence.min_cell_rows} rows of one "
            "class. That is no evidence of fairness. Merge groups, or add rows.",
        ]
    if found["balanced_accuracy"][0] < 1 / evidence.rows["label"].nunique() + NEAR_CHANCE:
        return [
            f"{accuracy}.",
            "That is hardly better than guessing, if at all, so its gap means little.",
        ]
    floor = percent(_floor(evidence, method))
    sentences = [
        f"{accuracy}.",
        f"Its gap is {with_interval(found['eo_gap'], unit=' points')}: that is how much two "
        "groups' error rates differ on average, among rows of the same true class.",
        f"That is above the floor of {floor} that chance alone would give, so a real gap remains."
        if against_floor(evidence, method) == "above"
        else f"That cannot be told from the floor of {floor} that chance alone would give. It is "
        "no proof of fairness: a gap about that size would go unseen.",
    ]
    above = [s for s in evidence.resampled.sites if against_floor(evidence, method, s) == "above"]
    if above and against_floor(evidence, method) != "above":
        sentences[-1] = (
            f"Over all sites that cannot be told from the floor of {floor} that chance alone would "
            f"give, but it is above the floor at {listing(above)}."
        )
    if evidence.compares:
        relation = {"smaller": "is smaller than", "larger": "is larger than"}.get(
            against_baseline(evidence, method), "cannot be told from"
        )
        change = with_interval(_change(evidence, method, "eo_gap"), signed=True)
        sentences.append(
            f"It {relation} {baseline}'s gap of {percent(theirs['eo_gap'][0])}: "
            f"the difference is {change}."
        )
    return sentences


def nothing_helped(evidence: Evidence) -> list[str]:
    rivals = [m for m in evidence.names if m not in (evidence.baseline, *evidence.yardsticks)]
    if not rivals or any(against_baseline(evidence, method) == "smaller" for method in rivals):
        return []
    baseline = evidence.names[evidence.baseline]
    verdict = (
        "Nothing helped: no method that decides without the attributes has a held-out gap that is "
        f"clearly smaller than {baseline}'s."
    )
    if against_floor(evidence, evidence.baseline) == "not distinguishable":
        verdict += (
            f" But {baseline}'s own cannot be told from the floor, so a gain could hardly show."
        )
    return [verdict]


def weak_sites(evidence: Evidence) -> list[str]:
    def lowest(site: str) -> float:
        found = evidence.resampled.of(evidence.chosen, site)
        return bootstrap.interval(found["balanced_accuracy"])[1]

    guessing = 1 / evidence.rows["label"].nunique() + NEAR_CHANCE
    weak = [site for site in evidence.resampled.sites if lowest(site) < guessing]
    return [f"At {listing(weak)}, the model may be hardly better than guessing."] if weak else []


def by_site(evidence: Evidence) -> Table:
    method, baseline = evidence.chosen, evidence.names[evidence.baseline]
    header = ["Site", "Rows", "Balanced accuracy", "AUROC", "Gap", "Floor", "Against the floor"]
    header += [f"Gap minus {baseline}'s", f"Against {baseline}'s"] if evidence.compares else []
    rows: list[list[Cell]] = []
    for site, count in evidence.resampled.rows.items():
        floor = percent(_floor(evidence, method, site))
        figures = _figures(evidence, method, site)
        rows.append([site, f"{count:,}", *figures, floor, against_floor(evidence, method, site)])
        if evidence.compares:
            change = with_interval(_change(evidence, method, "eo_gap", site), signed=True)
            rows[-1] += [change, against_baseline(evidence, method, site)]
    note = (
        "In percent, with 95% intervals in brackets. Each figure is a mean over the subsets of "
        f"{', '.join(evidence.attributes)}. In a mean over sites, each site counts the same."
    )
    return Table("", header, rows, [note])


def by_method(evidence: Evidence) -> Table:
    rows: list[list[Cell]] = []
    for method in evidence.names:
        own = evidence.picked[evidence.picked["method"] == method]
        verdict = "" if method == evidence.baseline else against_baseline(evidence, method)
        others = [percent(_floor(evidence, method)), percent(own["dp_gap"].mean())]
        spread = Number(own["score_sd"].mean(), 2)
        rows.append([evidence.label(method), *_figures(evidence, method), *others, spread, verdict])
    header = ["Method", "Balanced accuracy", "AUROC", "Gap", "Floor", "Parity gap"]
    header += ["Logit deviation", f"Gap against {evidence.names[evidence.baseline]}'s"]
    shown = slice(None if len(rows) > 1 else -1)
    note = (
        "Means over sites and subsets. The gap is eo_gap (equalized odds) and the parity gap is "
        "dp_gap, both in percentage points."
    )
    return Table("", header[shown], [row[shown] for row in rows], [note])


def _figures(evidence: Evidence, method: str, site: str | None = None) -> list[str]:
    found = evidence.resampled.of(method, site)
    return [with_interval(found[name]) for name in ("balanced_accuracy", "auroc", "eo_gap")]


def _change(evidence: Evidence, method: str, metric: str, site: str | None = None) -> Floats:
    resampled = evidence.resampled
    return resampled.of(method, site)[metric] - resampled.of(evidence.baseline, site)[metric]


def _floor(evidence: Evidence, method: str, site: str | None = None) -> float:
    own = evidence.picked[evidence.picked["method"] == method]
    floors = own["eo_gap_floor"].groupby(own["held_out"].map(site_name)).mean()
    return floors.mean() if site is None else floors[site]
