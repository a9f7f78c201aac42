"""Write an experiment's metrics, predictions and splits under their fixed names."""

from pathlib import Path

import pandas as pd

from fairpipe.data.prepared import parquet_writer, write_parquet
from fairpipe.evaluation.cells import listable, small_cells
from fairpipe.evaluation.results import KEYS, Results
from fairpipe.fairness.metrics import METRICS
from fairpipe.reporting.csv import write_csv
from fairpipe.specs import GatherMetricsSpec


def run(spec: GatherMetricsSpec, results: Path) -> None:
    (layout,) = spec.experiments
    found, folder = Results(layout, results), results / layout.folder
    write_csv(found.metrics[[*KEYS, *METRICS]], folder / "metrics.csv")
    write_csv(found.validation[[*KEYS, *METRICS]], folder / "validation.csv")
    write_csv(found.validation[[*KEYS, "threshold"]], folder / "thresholds.csv")
    write_csv(found.selection, folder / "selection.csv")
    write_csv(
        listable(small_cells(found), layout.settings.is_restricted), folder / "small_cells.csv"
    )
    write_parquet(_splits(found), folder / "splits.parquet")

    with parquet_writer(folder / "predictions.parquet") as write:
        for piece in found.predictions():
            write(piece)


def _splits(found: Results) -> pd.DataFrame:
    prepared = found.prepared
    text = prepared.rows[["domain", "group_id", *prepared.attribute_names]].astype("str")
    table = text.assign(row=prepared.rows["row"], label=prepared.labels)
    table = table[["row", "domain", "label", "group_id", *prepared.attribute_names]]
    for fold in found.folds:
        held_out = fold.facts["held_out"]
        table["split" if held_out is None else f"split_{held_out}"] = fold.split.astype("str")
    return table
