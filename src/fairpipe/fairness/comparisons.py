"""Every comparison that a verdict rests on: one rate, between two groups, in one scope.

A *scope* is all sites pooled, which is number 0, or one site. A *block* is a scope, a subset of the
attributes and a rate. Its cells, one for each group, are compared with one another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fairpipe.fairness.criterion import Rate
from fairpipe.fairness.outcome import Outcome, Subset, group_ids, nonempty_subsets
from fairpipe.fairness.scales import Scale
from fairpipe.fairness.scores import Floats, Integers
from fairpipe.fairness.shares import Shares, tally


@dataclass(frozen=True)
class Cells:
    shares: Shares
    block: Integers
    """Each cell's place in `shape`, flattened."""
    example: Integers
    """For each cell, a row of `combinations` that lies in its group."""
    combinations: Integers
    subsets: Sequence[Subset]
    shape: tuple[int, int, int]
    """Scopes x subsets x rates."""

    @classmethod
    def of(cls, outcome: Outcome, rates: Sequence[Rate], known: Integers | None = None) -> Self:
        """`known` holds the attributes of further rows, whose groups exist but were not tested."""
        everyone = outcome.attributes if known is None else np.vstack([outcome.attributes, known])
        _, first, place = np.unique(group_ids(everyone + 1), return_index=True, return_inverse=True)
        combinations, place = everyone[first], place[: len(outcome.labels)]
        sites = 0 if outcome.sites is None else int(outcome.sites.max(initial=0)) + 1
        subsets = nonempty_subsets(combinations.shape[1])
        shape = (1 + sites * (sites > 1), len(subsets), len(rates))
        counted = [
            (r.rows(outcome.labels), r.hits(outcome.labels, outcome.decisions)) for r in rates
        ]

        pieces, count = [], len(combinations)
        for number, subset in enumerate(subsets):
            ids = group_ids(combinations[:, subset])
            # A group goes by the first of its combinations.
            _, firsts, group = np.unique(ids, return_index=True, return_inverse=True)
            example = np.where(ids >= 0, firsts[group], -1)
            scopes = [(example[place], np.unique(example[ids >= 0]))]
            if outcome.sites is not None and sites > 1:
                slots = np.where(ids[place] >= 0, (1 + outcome.sites) * count + example[place], -1)
                scopes.append((slots, np.flatnonzero(np.bincount(slots[slots >= 0]))))
            for slots, present in scopes:
                for rate, (among, hits) in enumerate(counted):
                    shares = tally(outcome, np.where(among, slots, -1), hits, shape[0] * count)
                    block = np.ravel_multi_index((present // count, number, rate), shape)
                    pieces.append((shares[present], block, present % count))
        tallies, blocks, examples = zip(*pieces, strict=True)
        joined = [np.concatenate([getattr(t, f.name) for t in tallies]) for f in fields(Shares)]
        block, example = np.concatenate(blocks), np.concatenate(examples)
        return cls(Shares(*joined), block, example, combinations, subsets, shape)

    @property
    def blocks(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    @property
    def scope(self) -> Integers:
        return self.block // (self.shape[1] * self.shape[2])

    def group(self, cell: int) -> dict[int, int]:
        """Each attribute that defines the cell's group, with its value."""
        subset = self.subsets[self.block[cell] // self.shape[2] % self.shape[1]]
        return {i: int(self.combinations[self.example[cell], i]) for i in subset}

    def pair_count(self) -> int:
        measured = np.bincount(self.block[self.shares.size > 0])
        return max(int((measured * (measured - 1) // 2).sum()), 1)

    def least_gaps(self, scale: Scale, z: float) -> tuple[Integers, Integers, Floats]:
        """Worse cells, better cells and lower bounds, of the pairs that may be a block's worst."""
        bounds = self.shares.bounded(z)
        above, below = bounds.upper - bounds.share, bounds.share - bounds.lower
        worse, better = self._pairs(1 - above, 1 - below)
        return worse, better, scale.least_gap(bounds.at(worse), bounds.at(better))

    def greatest_gaps(self, scale: Scale, z: float) -> Floats:
        """For each block, the largest upper bound. It is 1 if a group's rate is unknown."""
        bounds = self.shares.bounded(z)
        worse, better = self._pairs(bounds.share - bounds.lower, bounds.upper - bounds.share)
        highest = np.full(self.blocks, -np.inf)
        greatest = scale.greatest_gap(bounds.at(worse), bounds.at(better))
        np.maximum.at(highest, self.block[worse], greatest)
        highest[self.block[self.shares.size == 0]] = 1
        return np.where(np.isfinite(highest), highest, 1).clip(0, 1)

    def _pairs(self, as_worse: Floats, as_better: Floats) -> tuple[Integers, Integers]:
        """2,000 groups form two million pairs, but a bound is largest at one of a few.

        It grows as the two shares part, and with each cell's merit for its side of the pair.
        """
        worse = self._unbeaten(-self.shares.share, as_worse)
        better = self._unbeaten(self.shares.share, as_better)
        ends = self.block[better].searchsorted(self.block[worse], "right")
        partners = ends - self.block[better].searchsorted(self.block[worse], "left")
        first = np.repeat(worse, partners)
        second = better[np.repeat(ends - partners.cumsum(), partners) + np.arange(len(first))]
        return first[first != second], second[first != second]

    def _unbeaten(self, extremity: Floats, merit: Floats) -> Integers:
        """In order of block, cells that no other beats on both counts. A merit lies in [0, 1]."""
        order = np.lexsort((-merit, -extremity, self.block))
        order = order[self.shares.size[order] > 0]
        height, kept = merit[order] + 2 * self.block[order], np.full(len(order), False)
        for _ in range(2):  # the runners-up too, since a cell is not compared with itself
            rest = np.where(kept, -1, height)
            kept |= rest > np.maximum.accumulate(np.r_[-1, rest])[:-1]
        return order[kept]
