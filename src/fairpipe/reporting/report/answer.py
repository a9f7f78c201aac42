"""What follows the verdict: how accurate the model is, and what of that is more than chance."""

from collections.abc import Iterator
from math import isnan

from fairpipe.errors import listing
from fairpipe.evaluation.evidence import LEAST_SITES, Evidence, Summary, by_rows
from fairpipe.evaluation.operating_point import point_reached
from fairpipe.reporting.report.words import (
    UNMEASURED,
    VERDICTS,
    as_gap,
    as_stated,
    gap_figure,
    in_percent,
    mid_sentence,
    percent,
    some,
)
from fairpipe.reporting.table import Cell, Number, Table

LEAST_SITE_ROWS = 50


def findings(evidence: Evidence) -> list[str]:
    found, baseline = evidence.summary, evidence.summaries[evidence.baseline]
    accuracy = f"Its balanced accuracy is {in_percent(found.accuracy, '%')}"
    if evidence.compares and not isnan(baseline.accuracy.estimate):
        name = mid_sentence(evidence.names[evidence.baseline])
        accuracy += f", against {percent(baseline.accuracy.estimate)}% for {name}"
    gaps = _mean_gap(evidence) if evidence.verdict.beats_guessing else ()
    return [*_rates(evidence), f"{accuracy}.", *_over_sites(evidence), *gaps]


def _rates(evidence: Evidence) -> Iterator[str]:
    if rates := evidence.rates(evidence.chosen):
        yield (
            f"It flags {percent(rates['flag_rate'])}% of the rows, finds {percent(rates['tpr'])}% "
            f"of the positives, and clears {percent(1 - rates['fpr'])}% of the negatives."
        )


def missed_point(evidence: Evidence) -> list[str]:
    if not ((reached := point_reached(evidence)) and reached.is_far):
        return []
    point = evidence.policy.point
    cause = (
        "Many rows have the very same score, and no threshold can part them."
        if reached.for_ties
        else "These rows differ from those on which the threshold was set."
    )
    name = point.kind.replace("_", " ")
    return [f"The policy is {point.words}, but the {name} here is {reached.share:.1%}. {cause}"]


def _mean_gap(evidence: Evidence) -> Iterator[str]:
    found, scale = evidence.summary, evidence.policy.criterion.scale
    least = evidence.min_cell_rows
    if isnan(found.gap.estimate):
        yield f"Its mean {scale.noun} cannot be measured: no two groups have {least} rows each."
        return
    sentence = f"The mean {scale.noun} between two groups is {as_gap(found.gap, scale, unit=True)}."
    if not isnan(found.floor):
        sentence += f" Chance alone would give a floor of {gap_figure(found.floor, scale)}."
    if len(small := evidence.omitted_cells):
        cells = (
            f"{group}{f' of class {label}' * bool(label)} ({size})"
            for label, group, size in small[["class", "group", "rows"]].itertuples(index=False)
        )
        named = "" if evidence.restricted else f": {some(cells)}"
        sentence += (
            f" Unlike the verdict, that mean leaves out {len(small):,} cell(s) of under {least} "
            f"rows{named}."
        )
    yield sentence
    if evidence.compares:
        theirs = evidence.summaries[evidence.baseline].gap.estimate
        relation = {"fairer": "fairer than", "less fair": "less fair than"}.get(
            against_baseline(found), "not clearly fairer or less fair than"
        )
        yield (
            f"By that mean it is {relation} {mid_sentence(evidence.names[evidence.baseline])}, at "
            f"{gap_figure(theirs, scale, unit=True)}."
        )


def against_baseline(summary: Summary) -> str:
    _, low, high = summary.against_baseline
    if isnan(low):
        return UNMEASURED
    if not summary.judgement.pooled.beats_guessing:
        return "may only guess"
    return "fairer" if high < 0 else "less fair" if low > 0 else "not distinguishable"


def _over_sites(evidence: Evidence) -> Iterator[str]:
    sites, scale = evidence.verdict.sites, evidence.policy.criterion.scale
    usable = [
        (accuracy, site.gap, site.site)
        for site, accuracy in zip(sites, evidence.site_accuracies["estimate"], strict=True)
        if site.rows >= LEAST_SITE_ROWS and site.gap is not None and not isnan(accuracy)
    ]
    parts = []
    if len(usable) > 1:
        (lowest, _, at), (highest, *_) = min(usable), max(usable)
        gaps = sorted(gap for _, gap, _ in usable)
        parts.append(
            f"Over {len(usable)} sites it runs from {percent(lowest)}% (at {at!r}) to "
            f"{percent(highest)}%, and the worst {scale.noun} from "
            f"{scale.spelled(gaps[0], unit=False)} to {scale.spelled(gaps[-1])}."
        )
    if len(usable) >= LEAST_SITES:
        parts.append(
            f"If the next site is like these, the chance is 1 in {len(usable) + 1} that it is less "
            "accurate than all of them, and likewise that it is less fair."
        )
    elif sites:
        parts.append(f"Under {LEAST_SITES} sites are too few to tell how the next will fare.")
    named = {name for *_, name in usable}
    if others := [f"{s.site!r} ({s.rows:,} rows)" for s in sites if s.site not in named]:
        parts.append(f"Too small, or too uniform, to count as a site here: {some(others, 6)}.")
    if withheld := len(evidence.withheld_sites):
        parts.append(
            f"The data is restricted, so {withheld} site(s) of under {evidence.least_people} "
            "people have no figures of their own."
        )
    if parts:
        yield " ".join(parts)


def nothing_helped(evidence: Evidence) -> list[str]:
    rivals = [m for m in evidence.names if m not in (evidence.baseline, *evidence.yardsticks)]
    if not rivals or any(against_baseline(evidence.summaries[m]) == "fairer" for m in rivals):
        return []
    baseline = mid_sentence(evidence.names[evidence.baseline])
    sentence = (
        "Nothing helped: no method that decides without the attributes both beats guessing and "
        f"has a held-out gap that is clearly smaller than {baseline}'s."
    )
    if evidence.summaries[evidence.baseline].gap.low == 0:
        sentence += f" But {baseline}'s own may be chance alone, so a gain could hardly show."
    return [sentence]


def weak_sites(evidence: Evidence) -> list[str]:
    """A small site is not named for its size alone: it must be clearly worse than the whole."""
    found = evidence.site_accuracies
    is_weak = ~found["beats_guessing"] & (found["high"] < evidence.summary.accuracy.estimate)
    sites = (site for site in evidence.verdict.sites if is_weak[site.site])
    weak = [site.site for site in sites if site.rows >= LEAST_SITE_ROWS]
    return [f"At {listing(weak)}, the model may be hardly better than guessing."] if weak else []


def by_site(evidence: Evidence) -> Table:
    scale, found = evidence.policy.criterion.scale, evidence.site_accuracies
    rows: list[list[Cell]] = [
        [
            site.site,
            f"{site.rows:,}",
            VERDICTS[site.verdict],
            as_stated((site.gap, site.low, site.high), scale),
            in_percent(tuple(found.loc[site.site, ["estimate", "low", "high"]])),
        ]
        for site in evidence.verdict.sites
    ]
    header = ["Site", "Rows", "Verdict", f"Worst {scale.noun}", "Balanced accuracy"]
    note = "In brackets are the bounds on the true figure. Gaps are in percentage points."
    return Table("", header, rows, [note])


def by_method(evidence: Evidence) -> Table:
    scale, everything = evidence.policy.criterion.scale, "+".join(evidence.attributes)
    default_rules = evidence.picked[evidence.picked["subset"] == everything]
    means = by_rows(default_rules, ["method"], ["auroc", "score_sd"])
    rows: list[list[Cell]] = []
    for method, found in evidence.summaries.items():
        worst = found.judgement.worst
        rows.append(
            [
                evidence.label(method),
                VERDICTS[found.judgement.verdict],
                as_gap((worst.gap, worst.low, worst.high), scale),
                in_percent(found.accuracy),
                percent(means.loc[method, "auroc"]),
                as_gap(found.gap, scale),
                gap_figure(found.floor, scale),
                Number(means.loc[method, "score_sd"], 2),
                "" if method == evidence.baseline else against_baseline(found),
            ]
        )
    header = ["Method", "Verdict", f"Worst {scale.noun}", "Balanced accuracy", "AUROC"]
    header += [f"Mean {scale.noun}", "Floor", "Logit deviation"]
    header += [f"Against {mid_sentence(evidence.names[evidence.baseline])}"]
    if len(rows) == 1:
        header, rows = header[:-1], [rows[0][:-1]]
    note = (
        "Each method's default rule, over all tested rows. Only the verdict at the top is a "
        "tested claim: among many methods, one may pass by luck."
    )
    return Table("", header, rows, [note] if len(rows) > 2 else [])
