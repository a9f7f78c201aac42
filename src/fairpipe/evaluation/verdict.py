"""The verdict in the user's own terms: groups and sites by name, gaps as the policy states them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from math import ceil, floor, isnan
from statistics import NormalDist
from typing import Any

import pandas as pd

from fairpipe.fairness.comparisons import Cells
from fairpipe.fairness.criterion import Rate
from fairpipe.fairness.policy import Policy
from fairpipe.fairness.shortfall import growth_to_settle, too_small
from fairpipe.fairness.verdict import RISK, Answer, Finding, Judgement, z_to_fail

FORMAT = 1
"""Of verdict.json, which users' programs read. It only ever gains keys."""

Group = dict[str, str]


@dataclass(frozen=True)
class Count:
    """One group's rows of one rate. With weights, `share` is not `hits` over `rows`."""

    hits: int
    rows: int
    share: float


@dataclass(frozen=True)
class Worst:
    """A scope's worst comparison. For a ratio, `gap`, `low` and `high` are ratios."""

    gap: float | None
    low: float
    high: float
    rate: str | None = None
    site: str | None = None
    group: Group | None = None
    against: Group | None = None
    counted: str | None = None
    group_count: Count | None = None
    against_count: Count | None = None


@dataclass(frozen=True)
class Site:
    site: str
    rows: int
    verdict: Answer
    gap: float | None
    low: float
    high: float


@dataclass(frozen=True)
class SmallGroup:
    group: Group | None
    rate: str
    people: int | None
    """Among the rows that the rate is a share of."""


@dataclass(frozen=True)
class Shortfall:
    """Why the verdict is "cannot tell"."""

    too_small: list[SmallGroup]
    passing: dict[str, list[str]]
    """For each subset of the attributes, the rates that are shown to be within the tolerance."""
    gaps_pass: bool
    more_people: int | None


@dataclass(frozen=True)
class Verdict:
    verdict: Answer
    criterion: str
    tolerance: float
    worst: Worst
    sites: list[Site]
    beats_guessing: bool
    rows: int
    rows_in_no_group: int
    """Those that lack some attribute."""
    shortfall: Shortfall | None

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}


def name_verdict(
    judgement: Judgement,
    policy: Policy,
    rows: pd.DataFrame,
    attributes: Sequence[str],
    *,
    least_people: int,
) -> Verdict:
    """With `least_people`, no smaller group is named, and no count is given to subtract from."""
    rates = policy.criterion.rates_for(list(rows["label"].cat.categories))
    namer = _Namer(judgement.cells, rates, rows, attributes, least_people)
    sizes = rows["domain"].value_counts(sort=False)
    site = None if judgement.worst_site is None else sizes.index[judgement.worst_site]
    return Verdict(
        judgement.verdict,
        policy.criterion.name,
        policy.tolerance,
        replace(_worst(judgement.worst, policy, namer), site=site),
        [
            Site(
                name,
                int(size),
                finding.verdict,
                *_stated(finding, policy, judgement.cells, least_people),
            )
            for (name, size), finding in zip(sizes.items(), judgement.sites, strict=False)
        ],
        judgement.pooled.beats_guessing,
        len(rows),
        int(rows[list(attributes)].isna().any(axis="columns").sum()),
        _shortfall(judgement, policy, namer) if judgement.verdict == "cannot_tell" else None,
    )


def worst_of_each_scope(
    judgement: Judgement,
    policy: Policy,
    rows: pd.DataFrame,
    attributes: Sequence[str],
    least_people: int,
) -> list[Worst]:
    """Over all sites pooled, and then at each."""
    rates = policy.criterion.rates_for(list(rows["label"].cat.categories))
    namer = _Namer(judgement.cells, rates, rows, attributes, least_people)
    return [_worst(finding, policy, namer) for finding in (judgement.pooled, *judgement.sites)]


def stated_worst(
    judgement: Judgement, policy: Policy, least_people: int
) -> tuple[float | None, float, float]:
    """The worst gap and its bounds, with no names."""
    return _stated(judgement.worst, policy, judgement.cells, least_people)


def by_firmest_pairs(judgement: Judgement, policy: Policy) -> Judgement:
    """Each scope's finding then names the pair behind its lower bound, and not its widest."""
    cells, scale = judgement.cells, policy.criterion.scale
    worse, better, lows = cells.least_gaps(scale, z_to_fail(cells.pair_count()))
    gaps, order = scale.gap(cells.shares.share[worse], cells.shares.share[better]), lows.argsort()
    firmest = dict(zip(cells.scope[worse][order], order, strict=True))  # the last of each wins
    findings = [judgement.pooled, *judgement.sites]
    for scope, at in firmest.items():
        pair = (int(worse[at]), int(better[at]))
        findings[scope] = replace(findings[scope], pair=pair, gap=float(gaps[at]))
    return replace(judgement, pooled=findings[0], sites=findings[1:])


def without_labels(found: Verdict, rates: Sequence[Rate]) -> Verdict:
    """Where decisions stood in for labels. A parity can then fail, but nothing can pass."""
    needs_labels = any(rate.needs_labels for rate in rates)
    unknown: dict[str, Any] = {"gap": None, "low": 0.0, "high": 1.0} if needs_labels else {}

    def told(verdict: Answer) -> Answer:
        return "fail" if verdict == "fail" and not needs_labels else "cannot_tell"

    return replace(
        found,
        verdict=told(found.verdict),
        worst=Worst(**unknown) if needs_labels else found.worst,
        sites=[replace(site, verdict=told(site.verdict), **unknown) for site in found.sites],
        beats_guessing=False,
        shortfall=None,
    )


@dataclass(frozen=True)
class _Namer:
    cells: Cells
    rates: Sequence[Rate]
    rows: pd.DataFrame
    attributes: Sequence[str]
    least_people: int

    def rate(self, cell: int) -> Rate:
        return self.rates[self.cells.block[cell] % len(self.rates)]

    def group(self, cell: int) -> Group | None:
        # A cell is part of its group, so a group that is named has at least so many people.
        if self.cells.shares.people[cell] < self.least_people:
            return None
        codes = {self.attributes[i]: code for i, code in self.cells.group(cell).items()}
        return {name: self._levels[name][code] for name, code in codes.items()}

    def count(self, cell: int) -> Count | None:
        found = self.cells.shares
        count = Count(int(found.hits[cell]), int(found.rows[cell]), float(found.share[cell]))
        return None if self.least_people else count

    @cached_property
    def _levels(self) -> dict[str, list[str]]:
        return {name: list(self.rows[name].cat.categories) for name in self.attributes}


def _may_name(pair: tuple[int, int], cells: Cells, least_people: int) -> bool:
    """One group's rate and the gap would give away the other's."""
    return bool(cells.shares.people[list(pair)].min() >= least_people)


def _worst(finding: Finding, policy: Policy, namer: _Namer) -> Worst:
    comparison: dict[str, Any] = {}
    if pair := finding.pair:
        comparison = {"rate": namer.rate(pair[0]).name, "counted": namer.rate(pair[0]).counted}
    if pair and _may_name(pair, namer.cells, namer.least_people):
        for side, cell in zip(("group", "against"), pair, strict=True):
            comparison |= {side: namer.group(cell), f"{side}_count": namer.count(cell)}
    return Worst(*_stated(finding, policy, namer.cells, namer.least_people), **comparison)


def _stated(
    finding: Finding, policy: Policy, cells: Cells, least_people: int
) -> tuple[float | None, float, float]:
    stated = policy.criterion.scale.stated
    low, high = sorted(map(stated, (finding.low, finding.high)))
    if finding.pair and not _may_name(finding.pair, cells, least_people):
        return round(stated(finding.gap), 1), floor(10 * low) / 10, ceil(10 * high) / 10
    return None if isnan(finding.gap) else stated(finding.gap), low, high


def _shortfall(judgement: Judgement, policy: Policy, namer: _Namer) -> Shortfall:
    cells, within = judgement.cells, judgement.pooled_highs <= policy.largest_gap
    small = [
        SmallGroup(
            namer.group(cell),
            namer.rate(cell).name,
            None if namer.least_people else int(cells.shares.people[cell]),
        )
        for cell in too_small(judgement, policy)
    ]
    # Each is listed on its own, so unlike for a pass, the risk is shared among them.
    z = -NormalDist().inv_cdf(RISK / within.size)
    shown = cells.greatest_gaps(policy.criterion.scale, z).reshape(cells.shape)[0]
    passing = {
        "+".join(namer.attributes[i] for i in subset): [
            r.name for r in compress(namer.rates, passed)
        ]
        for subset, passed in zip(cells.subsets, shown <= policy.largest_gap, strict=True)
        if passed.any() and judgement.pooled.beats_guessing
    }
    growth = None if within.all() else growth_to_settle(judgement, policy)
    more = growth and (growth - 1) * namer.rows["group_id"].nunique()
    return Shortfall(
        small, passing, bool(within.all()), round(float(f"{more:.2g}")) if more else None
    )
