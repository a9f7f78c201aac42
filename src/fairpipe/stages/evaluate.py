"""Choose each threshold on source validation, then decide and measure."""

from pathlib import Path

import numpy as np
import pandas as pd

from fairpipe.data.prepared import Codes, Fold, Prepared, write_parquet
from fairpipe.evaluation.embeddings import read_array, read_index
from fairpipe.evaluation.metrics import compute_metrics
from fairpipe.evaluation.scores import Floats, best_threshold, decide, decided_score, log_odds
from fairpipe.settings.experiment import subset_name
from fairpipe.specs import EvaluateSpec

PARTS = ("validation", "test")


def run(spec: EvaluateSpec, results: Path) -> None:
    prepared = Fold.open(results, spec.split).prepared
    records, predictions = [], []
    for entry in read_index(results / spec.embedded):
        file = results / spec.embedded / entry.file
        rows = {part: read_array(file, part, "position") for part in PARTS}
        scores = {part: log_odds(read_array(file, part, "logits")) for part in PARTS}
        threshold = best_threshold(prepared.labels[rows["validation"]], scores["validation"])
        decisions = {part: decide(scores[part], threshold) for part in PARTS}
        if scores["test"].ndim == 2:  # the likeliest class is decided
            threshold = np.nan
        decided = _predictions(prepared, rows["test"], scores["test"], decisions["test"])
        for subset in entry.audited:
            keys = {"variant": entry.point, "subset": subset_name(subset, prepared.attribute_names)}
            predictions.append(decided.assign(**keys))
            for part in PARTS:
                metrics = compute_metrics(
                    labels=prepared.labels[rows[part]],
                    scores=scores[part],
                    decisions=decisions[part],
                    attributes=prepared.attributes[rows[part]][:, subset],
                    **spec.evaluation.model_dump(),
                )
                records.append({**keys, "part": part, "threshold": threshold, **metrics})
    write_parquet(pd.concat(predictions), results / spec.folder / "predictions.parquet")
    write_parquet(pd.DataFrame(records), results / spec.product)


def _predictions(prepared: Prepared, rows: Codes, scores: Floats, decisions: Codes) -> pd.DataFrame:
    test = prepared.rows.iloc[rows]
    columns = {
        "row": test["row"],
        "label": prepared.labels[rows],
        "score": decided_score(scores),
        "decision": decisions,
        **{name: test[name].astype("str") for name in prepared.attribute_names},
    }
    if scores.ndim == 2:  # the metrics of several classes cannot be recomputed from one score
        columns |= {f"score_{k}": class_scores for k, class_scores in enumerate(scores.T)}
    return pd.DataFrame(columns)
