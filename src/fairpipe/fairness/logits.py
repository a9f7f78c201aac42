"""The papers' gaps, between the groups' logits. Each is a mean over all pairs of cells."""

import numpy as np

from fairpipe.fairness.scales import DIFFERENCE
from fairpipe.fairness.scores import Floats, Integers

VALUES_AT_ONCE = 2_000_000


def rows_by_cell(cells: Integers, least: int = 1) -> list[Integers]:
    rows = np.flatnonzero(cells >= 0)
    rows = rows[np.argsort(cells[rows], kind="stable")]
    members = np.split(rows, np.flatnonzero(np.diff(cells[rows])) + 1)
    return [cell for cell in members if len(cell) >= least]


def squared_mean_gap(values: Floats, cells: list[Integers]) -> float:
    """Over the columns of `values` too, if it has any."""
    means = np.stack([values[cell].mean(0) for cell in cells])
    return float(2 * means.var(0, ddof=1).mean())


def earth_movers_gap(values: Floats, cells: list[Integers]) -> float:
    """The area between two cells' quantile functions, which are flat between their steps."""
    sizes = np.array([len(cell) for cell in cells])
    ordered = np.concatenate([np.sort(values[cell]) for cell in cells])
    steps = np.unique(np.concatenate([np.arange(size + 1) / size for size in np.unique(sizes)]))
    middles, widths = (steps[:-1] + steps[1:]) / 2, np.diff(steps)
    area, piece = 0.0, max(VALUES_AT_ONCE // len(cells), 1)
    for start in range(0, len(middles), piece):
        ranks = (middles[start : start + piece, None] * sizes).astype(np.int64)
        quantiles = ordered[ranks + sizes.cumsum() - sizes]
        area += float(DIFFERENCE.mean_gap(quantiles.T) @ widths[start : start + piece])
    return area
