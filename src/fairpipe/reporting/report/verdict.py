"""The verdict in words. It opens the report and the terminal's output."""

from collections.abc import Iterable, Iterator
from math import isnan

from fairpipe.errors import listing
from fairpipe.evaluation.evidence import Evidence
from fairpipe.evaluation.verdict import Count, Shortfall, SmallGroup, Worst
from fairpipe.fairness.criterion import Rate
from fairpipe.reporting.report.words import (
    VERDICTS,
    as_stated,
    joined,
    share_of,
    some,
)

MANY_ROWS = 0.05
UNKNOWN = (
    "Not every row has a label, which is its true outcome, so the model's error rates here are "
    "unknown. Inputs that look familiar do not show that it is accurate or fair."
)


def headline(evidence: Evidence) -> str:
    verdict = evidence.verdict
    pooled = "over all sites together, " if len(evidence.sites) > 1 else ""
    meaning = {
        "pass": f"{pooled}every group is shown to be served within the tolerance",
        "fail": "a group is shown to be served worse than the tolerance allows",
        "cannot_tell": "these rows show neither that the model is fair nor that it is not",
    }[verdict.verdict]
    if verdict.verdict == "cannot_tell" and not evidence.has_labels:
        meaning = "without labels, the model cannot be shown to be fair"
    elif verdict.verdict == "cannot_tell" and not verdict.beats_guessing:
        meaning = "the model is not shown to be better than guessing, so its gaps mean little"
    unseen = {
        "lack an attribute": verdict.rows_in_no_group / verdict.rows,
        "could not be judged": evidence.unjudged / (evidence.unjudged + verdict.rows),
    }
    many = [f"{share:.0%} of the rows {why}" for why, share in unseen.items() if share >= MANY_ROWS]
    if verdict.verdict == "pass" and many:
        meaning += f", but {' and '.join(many)}, and may be served worse"
    return f"{VERDICTS[verdict.verdict]}: {meaning}."


def predicts(evidence: Evidence) -> str:
    readable, target = evidence.readable, evidence.readable.cohort.target
    name = readable.column(target.label)
    if not evidence.binary:
        classes = listing(readable.classes(evidence.classes), limit=4)
        return f"The model predicts {name!r}, which has {len(evidence.classes)} classes: {classes}."
    values = " or ".join(map(repr, readable.classes(target.positive or evidence.classes[1:])))
    return (
        f"The model predicts whether {name!r} is {values}, and flags each row of data for which it "
        "expects so. A row where that is true is a positive, and counts as found if it is flagged. "
        "Any other row is a negative, and counts as cleared if it is not flagged."
    )


def policy(evidence: Evidence) -> Iterator[str]:
    stated, criterion = evidence.policy, evidence.policy.criterion
    demands, scale = criterion.demands, criterion.scale
    if evidence.binary and len(criterion.rates) > 1:
        demands = "every group has the same " + _shares(reversed(criterion.rates))
    names = joined(map(evidence.readable.column, evidence.attributes))
    combined = ", alone and combined" if len(evidence.attributes) > 1 else ""
    yield (
        f"The policy is {criterion.title}, which asks that {demands}. The groups are formed by "
        f"these attributes{combined}: {names}."
    )
    limit = "at most" if stated.tolerance == stated.largest_gap else "at least"
    default = " That is only a default: set your own." if stated.stated_tolerance is None else ""
    yield (
        f"The tolerance is a {scale.noun} of {limit} {scale.spelled(stated.tolerance)} between any "
        f"two groups.{default}"
    )


def served_worst(evidence: Evidence) -> Iterator[str]:
    worst, scale = evidence.verdict.worst, evidence.policy.criterion.scale
    if not evidence.has_labels:
        yield UNKNOWN
    if worst.gap is None:
        if evidence.has_labels:
            yield (
                "The gap cannot be measured: no two groups have rows to compare. That is no "
                "evidence of fairness. Merge groups, or add rows."
            )
        return
    place = " over all sites" if len(evidence.sites) > 1 else ""
    if worst.site is not None:
        place = f" at site {evidence.readable.site(worst.site)!r}"
    figure = as_stated((worst.gap, worst.low, worst.high), scale)
    rate = share_of(evidence.readable_rates[str(worst.rate)])
    if worst.group is None:
        yield (
            f"The worst {scale.noun} is about {figure}, in the {rate}{place}. The data is "
            "restricted and one of the two groups is small, so neither is named."
        )
        return
    yield comparison(evidence, worst)
    measure = "" if worst.group_count else f" in the {rate}"
    sentence = f"That is a {scale.noun} of {figure}{measure}{place}."
    if min(map(scale.stated, (worst.low, worst.high))) <= 0:
        sentence += " Among all the comparisons that were made, that does not prove a gap."
    elif worst.group_count and worst.against_count:
        ours, theirs = worst.group_count, worst.against_count
        unit = "people" if evidence.outcomes[evidence.chosen].people is None else "rows"
        short = round(ours.rows * (theirs.share - ours.share))
        sentence += f" Closing it would change the decision for about {short:,} of these {unit}."
    yield sentence


def single_sites(evidence: Evidence) -> Iterator[str]:
    found = [site.verdict for site in evidence.verdict.sites]
    if len(found) < 2:
        return
    if failing := found.count("fail"):
        yield f"The model fails at {failing} of the {len(found)} sites, each taken alone."
    elif evidence.verdict.verdict == "pass" and (untold := found.count("cannot_tell")):
        yield (
            f"At {untold} of the {len(found)} sites, each taken alone, a gap beyond the tolerance "
            "cannot be ruled out."
        )


def comparison(evidence: Evidence, worst: Worst) -> str:
    """Of a pair whose groups may be named."""
    group, against = (evidence.readable.group(g or {}) for g in (worst.group, worst.against))
    if not (worst.group_count and worst.against_count):
        return f"The group {group!r} is served worse than {against!r}."
    ours, theirs = worst.group_count, worst.against_count
    weighted = "" if evidence.outcomes[evidence.chosen].weights is None else " by weight"
    return (
        f"In the group {group!r}, {_of(ours)} {evidence.readable_rates[str(worst.rate)].counted}, "
        f"or {ours.share:.1%}{weighted}. In {against!r} it was {_of(theirs)}, or "
        f"{theirs.share:.1%}."
    )


def _shares(rates: Iterable[Rate]) -> str:
    return "share " + joined(share_of(rate).removeprefix("share ") for rate in rates)


def _of(count: Count) -> str:
    return f"{count.hits:,} of {count.rows:,}"


def next_steps(evidence: Evidence, if_passed: str, if_failed: str) -> Iterator[str]:
    verdict, scale = evidence.verdict, evidence.policy.criterion.scale
    if verdict.verdict == "pass":
        yield _is_good_enough(evidence)
        yield if_passed
    elif verdict.verdict == "fail":
        yield f"Do not use the model as it is. {if_failed}"
    elif (shortfall := verdict.shortfall) is None:
        yield "Do not take this as a pass. Record the true outcomes at this site, and check again."
    elif shortfall.gaps_pass:
        yield (
            "Do not use the model as it is. Its gaps are within the tolerance, but so are those of "
            "a model that flips a coin. It needs better inputs, or more rows."
        )
    else:
        allowed = scale.spelled(scale.stated(evidence.summary.judgement.pooled.high))
        yield f"Do not take this as a pass: the data still allows a {scale.noun} of {allowed}."
        yield _to_settle(shortfall)


def _is_good_enough(evidence: Evidence) -> str:
    name, fault = (
        ("tpr", "misses {} of every 100 positives")
        if evidence.binary
        else ("accuracy", "is wrong about {} of every 100 rows")
    )
    wrong = 100 * (1 - evidence.performances[evidence.chosen][name].at(0).estimate)
    how = "" if isnan(wrong) else f": it {fault.format(round(wrong))}"  # restricted data hides it
    return (
        "The model meets this fairness policy. Whether it is accurate enough is for you to "
        f"judge{how}."
    )


def _to_settle(shortfall: Shortfall) -> str:
    if not shortfall.more_people:
        return (
            "More people like these would hardly settle it: a gap lies close to the tolerance, or "
            "a group is all but absent. Add people from the smallest groups, merge groups, or "
            "decide whether a gap of that size is acceptable."
        )
    fewer = " Far fewer may do if they come from the smallest groups, or if those are merged."
    return f"About {shortfall.more_people:,} more people like these should settle it." + (
        fewer if shortfall.too_small else ""
    )


def limits(evidence: Evidence) -> Iterator[str]:
    """What stands in the way of a pass, and whom the verdict leaves out."""
    readable, shortfall = evidence.readable, evidence.verdict.shortfall
    worst, clearest = evidence.verdict.worst, evidence.clearest_at[None]
    is_real = min(map(evidence.policy.criterion.scale.stated, (clearest.low, clearest.high))) > 0
    if shortfall and is_real and clearest.group not in (None, worst.group):
        yield (
            f"Another difference is the least likely to be chance. {comparison(evidence, clearest)}"
        )
    if shortfall and shortfall.too_small:
        listed = _smallest(evidence, shortfall.too_small)
        yield f"Too small to pass, even if they were served like the rest: {some(listed)}."
    if shortfall and shortfall.passing:
        passing = (
            f"{readable.subset(subset.split('+'))}, in the "
            + _shares(evidence.readable_rates[rate] for rate in rates)
            for subset, rates in shortfall.passing.items()
        )
        yield (
            f"The groups of these attributes are shown to be within the tolerance: {some(passing)}."
        )
    yield from evidence.left_out
    if untested := evidence.untested_sites:
        sites = listing(map(readable.site, untested))
        yield f"These sites were only trained on, and not tested: {sites}."
    if evidence.has_labels and (absent := set(evidence.classes) - set(evidence.rows["label"])):
        yield f"No tested row has the class {listing(readable.classes(sorted(absent)))}."


def _smallest(evidence: Evidence, cells: Iterable[SmallGroup]) -> Iterable[str]:
    """Each group once, with the rate for which it has the fewest people. Those come first."""
    found: dict[str, str] = {}
    for small in cells:
        name = "some groups that are too small to name"
        name = name if small.group is None else repr(evidence.readable.group(small.group))
        people = f"{small.people or 0:,} {'person' if small.people == 1 else 'people'}"
        rate = share_of(evidence.readable_rates[small.rate])
        found.setdefault(name, "" if small.people is None else f", whose {rate} rests on {people}")
    return (name + reason for name, reason in found.items())
