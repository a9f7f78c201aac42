"""Fit each way of deciding on source rows, then decide and measure."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from fairpipe.data.outputs import LEFT_OUT, Entry, read_array, read_index
from fairpipe.data.prepared import Codes, Fold, Prepared, parquet_writer, write_parquet
from fairpipe.decisions.base import Decider, Fit, Fitting, Sample
from fairpipe.decisions.rule import Rule
from fairpipe.fairness.metrics import compute_metrics
from fairpipe.fairness.scores import Floats, score_columns
from fairpipe.settings.experiment import Subset, subset_name
from fairpipe.specs import EvaluateSpec
from fairpipe.storage import write_json


def run(spec: EvaluateSpec, results: Path) -> None:
    folder, fold = results / spec.folder, Fold.open(results, spec.split)
    prepared, binary = fold.prepared, len(fold.prepared.classes) == 2
    records, rules = [], []
    with parquet_writer(folder / "predictions.parquet") as write_predictions:
        for entry in read_index(results / spec.embedded):
            file = results / spec.embedded / entry.file
            rows = {part: read_array(file, part, "position") for part in entry.parts}
            samples = {part: _sample(file, entry, part, rows[part], fold) for part in entry.parts}
            for subset, strength, decider in _deciders(spec, entry, samples):
                name = subset_name(subset, prepared.attribute_names)
                keys = {"variant": entry.point, "subset": name, "strength": strength}
                if isinstance(decider, Rule):
                    rules.append({**keys, "run": entry.run, "rule": decider.model_dump()})
                keys["strength"] = np.nan if strength is None else strength
                for part in ("validation", "test"):
                    sample = samples[part]
                    scores, decisions = decider.decide(sample.outputs, sample.attributes)
                    metrics = compute_metrics(
                        labels=sample.labels,
                        scores=scores,
                        decisions=decisions,
                        attributes=prepared.attributes[rows[part]][:, subset],
                        **spec.evaluation.model_dump(),
                    )
                    threshold = decider.threshold if binary else np.nan
                    records.append({**keys, "part": part, "threshold": threshold, **metrics})
                    if part == "test":
                        decided = _predictions(prepared, rows[part], scores, decisions)
                        write_predictions(decided.assign(**keys).astype({"subset": "str"}))
    write_json(folder / "rules.json", {"rules": rules})
    write_parquet(pd.DataFrame(records), results / spec.product)


def _sample(file: Path, entry: Entry, part: str, rows: Codes, fold: Fold) -> Sample:
    outputs = {name: read_array(file, part, name) for name in ("logits", *entry.extras)}
    return Sample(outputs, fold.prepared.labels[rows], fold.attributes[rows])


def _deciders(
    spec: EvaluateSpec, entry: Entry, samples: dict[str, Sample]
) -> Iterator[tuple[Subset, float | None, Decider]]:
    fit: Fit = import_module(str(spec.context.decisions)).fit
    for subset in entry.audited:
        fitting = Fitting(
            samples["validation"],
            samples.get(LEFT_OUT),
            subset,
            spec.decision_settings,
            spec.evaluation.min_cell_rows,
        )
        yield from ((subset, strength, decider) for strength, decider in fit(fitting).items())


def _predictions(prepared: Prepared, rows: Codes, scores: Floats, decisions: Codes) -> pd.DataFrame:
    test = prepared.rows.iloc[rows]
    columns = {
        "row": test["row"],
        "label": prepared.labels[rows],
        **score_columns(scores),
        "decision": decisions,
        **{name: test[name].astype("str") for name in prepared.attribute_names},
    }
    return pd.DataFrame(columns)
