"""Pass, fail or cannot tell. docs/verdict.md gives the definition and its error rates."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from fairpipe.fairness.accuracy import accuracies
from fairpipe.fairness.comparisons import Cells
from fairpipe.fairness.outcome import Outcome
from fairpipe.fairness.policy import Policy
from fairpipe.fairness.scores import Floats, Integers

Answer = Literal["pass", "fail", "cannot_tell"]

RISK = 0.05
Z_TO_PASS = NormalDist().inv_cdf(1 - RISK)
"""Every comparison must pass, so their number needs no correction."""
SOLID = 10
"""Chance alone makes a smaller cell's gaps the widest, so it is named only on some evidence."""


@dataclass(frozen=True)
class Finding:
    """In one scope. `low` and `high` bound its worst true gap, whichever pair has that."""

    verdict: Answer
    low: float
    high: float
    gap: float
    pair: tuple[int, int] | None
    """The worse cell and the better one, whose measured gap is `gap`. None if there are none."""
    beats_guessing: bool


@dataclass(frozen=True)
class Judgement:
    verdict: Answer
    pooled: Finding
    sites: list[Finding]
    cells: Cells
    pooled_highs: Floats
    """Subsets x rates: the largest gap that the pooled rows still allow."""

    @property
    def worst_site(self) -> int | None:
        """None unless one site gives firmer evidence of failure than all of them pooled."""
        lows = [finding.low for finding in (self.pooled, *self.sites)]
        scope = int(np.argmax(lows)) if self.verdict == "fail" else 0
        return scope - 1 if scope else None

    @property
    def worst(self) -> Finding:
        return self.pooled if self.worst_site is None else self.sites[self.worst_site]


def z_to_fail(pairs: int) -> float:
    """Any comparison may fail, either way round, so the risk is shared out (Bonferroni)."""
    return -NormalDist().inv_cdf(RISK / (2 * pairs))


def judge(outcome: Outcome, policy: Policy, known: Integers | None = None) -> Judgement:
    """`known` holds the attributes of untested rows. A group found only there prevents a pass."""
    scale, allowed = policy.criterion.scale, policy.largest_gap
    cells = Cells.of(outcome, policy.criterion.rates_for(outcome.classes), known)
    highs = cells.greatest_gaps(scale, Z_TO_PASS).reshape(cells.shape)
    worse, better, lows = cells.least_gaps(scale, z_to_fail(cells.pair_count()))
    share, size, scope = cells.shares.share, cells.shares.size, cells.scope[worse]

    gaps = scale.gap(share[worse], share[better])
    loose = cells.shares.bounded(z=1)
    is_solid = np.minimum(size[worse], size[better]) >= SOLID
    credible = is_solid | (scale.least_gap(loose.at(worse), loose.at(better)) > 0)
    order = np.lexsort((lows, gaps, credible & (gaps >= 0), lows > allowed, scope))
    named = dict(zip(scope[order].tolist(), order.tolist(), strict=True))  # the last of each wins
    least = np.zeros(len(highs))
    np.maximum.at(least, scope, lows)

    skilled = list(accuracies(outcome, np.zeros_like(outcome.labels), 1).beats_guessing)
    if outcome.sites is not None and len(highs) > 1:
        skilled += list(accuracies(outcome, outcome.sites, len(highs) - 1).beats_guessing)
    findings = []
    for at, (low, high) in enumerate(zip(least, highs.max((1, 2)), strict=True)):
        passes = high <= allowed and skilled[at]
        verdict: Answer = "fail" if low > allowed else "pass" if passes else "cannot_tell"
        pair = (int(worse[named[at]]), int(better[named[at]])) if at in named else None
        gap = float(gaps[named[at]]) if pair else np.nan
        findings.append(Finding(verdict, float(low), float(high), gap, pair, bool(skilled[at])))

    pooled, *sites = findings
    overall = "fail" if any(site.verdict == "fail" for site in sites) else pooled.verdict
    sites = sites or ([] if outcome.sites is None else [pooled])
    return Judgement(overall, pooled, sites, cells, highs[0])
