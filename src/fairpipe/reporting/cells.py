"""The cells of the test rows that are too small to enter the gaps."""

import pandas as pd

from fairpipe.reporting.results import Results
from fairpipe.settings.experiment import nonempty_subsets, subset_name


def small_cells(results: Results) -> pd.DataFrame:
    names = results.prepared.attribute_names
    least = results.layout.settings.evaluation.min_cell_rows
    records = []
    for fold in results.folds:
        test = results.prepared.rows.iloc[fold.positions("test")]
        for subset in nonempty_subsets(len(names)):
            sizes = test.groupby(["label", *(names[i] for i in subset)], observed=True).size()
            records += [
                (fold.facts["held_out"], subset_name(subset, names), label, " + ".join(group), size)
                for (label, *group), size in sizes[sizes < least].items()
            ]
    return pd.DataFrame(records, columns=["held_out", "subset", "class", "group", "rows"])
