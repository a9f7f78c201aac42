"""The verdict in words. It opens the report and the terminal's output."""

from collections.abc import Iterator

from fairpipe.errors import listing
from fairpipe.evaluation.evidence import Evidence
from fairpipe.evaluation.verdict import Count, Shortfall, SmallGroup, Verdict
from fairpipe.reporting.report.words import VERDICTS, as_stated, group_name, some

MANY_IN_NO_GROUP = 0.05


def headline(evidence: Evidence) -> str:
    verdict = evidence.verdict
    pooled = "over all sites together, " if len(evidence.sites) > 1 else ""
    meaning = {
        "pass": f"{pooled}every group is shown to be served within the tolerance",
        "fail": "a group is shown to be served worse than the tolerance allows",
        "cannot_tell": "these rows show neither that the model is fair nor that it is not",
    }[verdict.verdict]
    if verdict.shortfall and not verdict.beats_guessing:
        meaning = "the model is not shown to be better than guessing, so its gaps mean little"
    ungrouped = verdict.rows_in_no_group / verdict.rows
    if verdict.verdict == "pass" and ungrouped >= MANY_IN_NO_GROUP:
        meaning += f", but {ungrouped:.0%} of the rows lack an attribute, and may be served worse"
    return f"{VERDICTS[verdict.verdict]}: {meaning}."


def sentences(evidence: Evidence) -> list[str]:
    shortfall = evidence.verdict.shortfall
    return [
        _policy(evidence),
        _worst(evidence),
        *(_shortfall(evidence, shortfall) if shortfall else ()),
        *_sites(evidence),
        *_omitted(evidence),
    ]


def without_labels(evidence: Evidence, verdict: Verdict) -> list[str]:
    return [_policy(evidence), *([] if verdict.worst.gap is None else [_worst(evidence)])]


def _policy(evidence: Evidence) -> str:
    policy, scale = evidence.policy, evidence.policy.criterion.scale
    default = " That is only a default: set your own." if policy.stated_tolerance is None else ""
    return (
        f"The policy is {policy.criterion.title}, which asks that {policy.criterion.demands}. "
        f"The tolerance is a {scale.noun} of {scale.spelled(policy.tolerance)}.{default}"
    )


def _worst(evidence: Evidence) -> str:
    worst, scale = evidence.verdict.worst, evidence.policy.criterion.scale
    if worst.gap is None:
        return (
            "The gap cannot be measured: no two groups have rows to compare. That is no evidence "
            "of fairness. Merge groups, or add rows."
        )
    place = " over all sites" if len(evidence.sites) > 1 else ""
    place = place if worst.site is None else f" at site {worst.site!r}"
    figure = as_stated((worst.gap, worst.low, worst.high), scale, unit=True)
    if worst.group is None or worst.against is None:
        return (
            f"The worst {scale.noun} is about {figure}, in the {worst.rate}{place}. The data is "
            "restricted and one of the two groups is small, so neither is named."
        )
    sentence = (
        f"The worst {scale.noun} is {figure}, in the {worst.rate}{place}: "
        f"({group_name(worst.group)}) is served worse than ({group_name(worst.against)})."
    )
    if worst.group_count and worst.against_count:
        ours, theirs = map(_of, (worst.group_count, worst.against_count))
        shares = f"{worst.group_count.share:.0%} against {worst.against_count.share:.0%}"
        weighted = "" if evidence.outcomes[evidence.chosen].weights is None else ", weighted"
        sentence += f" In that group {ours} {worst.counted}, against {theirs} ({shares}{weighted})."
    return sentence


def _of(count: Count) -> str:
    return f"{count.hits:,} of {count.rows:,}"


def _shortfall(evidence: Evidence, shortfall: Shortfall) -> Iterator[str]:
    if shortfall.gaps_pass:
        yield "Its gaps are within the tolerance, but so are those of a model that flips a coin."
        return
    scale = evidence.policy.criterion.scale
    allowed = scale.spelled(scale.stated(evidence.summary.judgement.pooled.high))
    yield f"The data still allows a {scale.noun} of {allowed}."
    if small := shortfall.too_small:
        listed = dict.fromkeys(map(_small, small))
        yield f"Too small to pass, even if served like the rest: {some(listed)}."
    if shortfall.passing:
        passing = (f"{subset} ({', '.join(rates)})" for subset, rates in shortfall.passing.items())
        yield f"Shown to be within the tolerance: {some(passing)}."
    if shortfall.more_people:
        fewer = (
            " Fewer would do from the small groups, or merge them with `levels`." if small else ""
        )
        yield f"About {shortfall.more_people:,} more people like these should settle it.{fewer}"
    else:
        yield (
            "More people like these would hardly settle it: a gap lies close to the tolerance, or "
            "a group is all but absent."
        )


def _small(small: SmallGroup) -> str:
    if small.group is None:
        return "some that are too small to name"
    counted = "" if small.people is None else f", from {small.people:,} people"
    return f"({group_name(small.group)}) in its {small.rate}{counted}"


def _sites(evidence: Evidence) -> Iterator[str]:
    sites = evidence.verdict.sites
    if len(sites) > 1:
        failing = [site.site for site in sites if site.verdict == "fail"]
        passing = sum(site.verdict == "pass" for site in sites)
        named = f" ({listing(failing, limit=6)})" if failing else ""
        yield (
            f"Of the {len(sites)} sites, each taken alone, {passing} pass, {len(failing)} fail"
            f"{named}, and {len(sites) - passing - len(failing)} cannot be told."
        )


def _omitted(evidence: Evidence) -> Iterator[str]:
    yield from evidence.left_out
    if untested := evidence.untested_sites:
        yield f"These sites were only trained on, and not tested: {listing(untested)}."
    if absent := set(evidence.classes) - set(evidence.rows["label"]):
        yield f"No tested row has the class {listing(sorted(absent))}."
