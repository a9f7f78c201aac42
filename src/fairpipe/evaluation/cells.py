"""The cells of the test rows that are too small to enter the gaps."""

from collections.abc import Iterator

import pandas as pd

from fairpipe.evaluation.results import Results
from fairpipe.settings.experiment import nonempty_subsets, subset_name

COLUMNS = ["held_out", "subset", "class", "group", "rows"]


def small_cells(results: Results) -> pd.DataFrame:
    rows, names = results.prepared.rows, results.prepared.attribute_names
    least = results.layout.settings.evaluation.min_cell_rows
    tests = {fold.facts["held_out"]: rows.iloc[fold.positions("test")] for fold in results.folds}
    cells = (
        cell for site, test in tests.items() for cell in small_cells_of(site, test, names, least)
    )
    return pd.DataFrame(cells, columns=COLUMNS)


def small_cells_of(
    site: str | None, rows: pd.DataFrame, names: list[str], least: int
) -> Iterator[tuple[str | None, str, str, str, int]]:
    for subset in nonempty_subsets(len(names)):
        sizes = rows.groupby(["label", *(names[i] for i in subset)], observed=True).size()
        for (label, *group), size in sizes[sizes < least].items():
            yield site, subset_name(subset, names), label, " + ".join(group), size
