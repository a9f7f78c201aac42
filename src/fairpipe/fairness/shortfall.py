"""What stands between "cannot tell" and an answer."""

from bisect import bisect_left
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpipe.fairness.comparisons import Cells
from fairpipe.fairness.policy import Policy
from fairpipe.fairness.scores import Floats, Integers
from fairpipe.fairness.shares import summed
from fairpipe.fairness.verdict import Z_TO_PASS, Judgement, z_to_fail

GROWTHS = 1.1 ** np.arange(1, 74)
"""Up to about a thousand times the people."""
BAD_LUCK = 0.2
"""The chance, shared among all pairs, that the new people's noise leaves the question open."""


def too_small(judgement: Judgement, policy: Policy) -> Integers:
    """The pooled cells that could not pass even beside an equal twin, smallest first."""
    cells = judgement.cells
    typical = replace(cells.shares, share=_block_means(cells)[cells.block]).bounded(Z_TO_PASS)
    hopeless = policy.criterion.scale.greatest_gap(typical, typical) > policy.largest_gap
    is_open = judgement.pooled_highs.ravel() > policy.largest_gap
    found = np.flatnonzero(cells.scope == 0)
    found = found[is_open[cells.block[found]] & (hopeless | (cells.shares.size == 0))[found]]
    return found[np.argsort(cells.shares.size[found], kind="stable")]


def growth_to_settle(judgement: Judgement, policy: Policy) -> float | None:
    """How many times the people, in the same mix, would probably give a pass or a fail.

    None if no number within reason would, as when a gap lies right at the tolerance.
    """
    every, scale, allowed = judgement.cells, policy.criterion.scale, policy.largest_gap
    pooled = np.flatnonzero(every.scope == 0)
    cells = replace(
        every,
        shares=every.shares[pooled],
        block=every.block[pooled],
        shape=(1, every.shape[1], every.shape[2]),
    )
    # An empty cell is rare, not impossible.
    shares = replace(cells.shares, share=_shrunk(cells), size=np.maximum(cells.shares.size, 0.5))
    to_pass = Z_TO_PASS - NormalDist().inv_cdf(BAD_LUCK / cells.pair_count())
    to_fail = z_to_fail(every.pair_count()) - NormalDist().inv_cdf(BAD_LUCK)

    def settles(growth: float) -> bool:
        grown = replace(cells, shares=replace(shares, size=growth * shares.size))
        passes = grown.greatest_gaps(scale, to_pass).max() <= allowed
        return bool(passes or grown.least_gaps(scale, to_fail)[2].max(initial=0) > allowed)

    step = bisect_left(GROWTHS, True, key=settles)
    return float(GROWTHS[step]) if step < len(GROWTHS) else None


def _block_means(cells: Cells) -> Floats:
    size, share = cells.shares.size, np.nan_to_num(cells.shares.share)
    return (_summed(cells, size * share) + 0.5) / (_summed(cells, size) + 1)


def _shrunk(cells: Cells) -> Floats:
    """Each share, drawn to its block's mean as far as noise explains their spread.

    The true spread is DerSimonian and Laird's estimate (Controlled Clinical Trials, 1986).
    """
    size, mean = cells.shares.size, _block_means(cells)
    off, noise = np.nan_to_num(cells.shares.share - mean[cells.block]), mean * (1 - mean)
    total = _summed(cells, size).clip(1e-9)
    excess = _summed(cells, size * off**2) - (_summed(cells, size > 0) - 1) * noise
    spread = (excess / (total - _summed(cells, size**2) / total).clip(1e-9)).clip(0)[cells.block]
    return mean[cells.block] + off * size * spread / (size * spread + noise[cells.block])


def _summed(cells: Cells, values: NDArray[Any]) -> Floats:
    return summed(cells.block, values, cells.blocks)
