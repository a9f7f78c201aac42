"""Fit each way of deciding on source rows, then decide and measure."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from fairpipe.data.outputs import LEFT_OUT, Entry, read_array, read_index
from fairpipe.data.prepared import (
    Codes,
    Fold,
    Prepared,
    parquet_writer,
    people_of,
    weights_of,
    write_parquet,
)
from fairpipe.decisions.base import Decider, Fit, Fitting, Sample
from fairpipe.decisions.rule import Rule
from fairpipe.fairness.metrics import measure
from fairpipe.fairness.outcome import Outcome, Subset
from fairpipe.fairness.policy import Policy
from fairpipe.fairness.scores import Floats, score_columns
from fairpipe.fairness.selection import policy_figures, standing
from fairpipe.settings.experiment import subset_name
from fairpipe.settings.policy import PolicySettings
from fairpipe.specs import EvaluateSpec
from fairpipe.storage import write_json

MEASURED = ("validation", "test")


def run(spec: EvaluateSpec, results: Path) -> None:
    folder, fold = results / spec.folder, Fold.open(results, spec.split)
    prepared, binary = fold.prepared, len(fold.prepared.classes) == 2
    policy, evaluation = (spec.policy or PolicySettings()).resolved, spec.evaluation
    policy.check(len(prepared.classes))
    limits = (evaluation.min_cell_rows, evaluation.shuffles)
    records, rules = [], []
    with parquet_writer(folder / "predictions.parquet") as write_predictions:
        for entry in read_index(results / spec.embedded):
            file = results / spec.embedded / entry.file
            rows = {part: read_array(file, part, "position") for part in ("train", *entry.parts)}
            samples = {part: _sample(file, entry, part, rows[part], fold) for part in rows}
            people = {part: people_of(prepared.rows.iloc[rows[part]]) for part in MEASURED}
            for subset, strength, decider in _deciders(spec, policy, entry, samples):
                name = subset_name(subset, prepared.attribute_names)
                keys = {"variant": entry.point, "subset": name, "strength": strength}
                if isinstance(decider, Rule):
                    rules.append({**keys, "run": entry.run, "rule": decider.model_dump()})
                keys["strength"] = np.nan if strength is None else strength
                for part in MEASURED:
                    sample, attributes = samples[part], prepared.attributes[rows[part]][:, subset]
                    decided = decider.decide(sample.outputs, sample.attributes)
                    outcome = Outcome(
                        sample.labels, *decided, attributes, people[part], sample.weights
                    )
                    figures = measure(outcome, *limits)
                    if spec.policy:
                        figures |= policy_figures(outcome, policy, *limits)
                        is_default_rule = len(subset) == len(prepared.attribute_names)
                        if is_default_rule and part == "validation":
                            figures |= standing(outcome, policy)
                    threshold = decider.threshold if binary else np.nan
                    records.append({**keys, "part": part, "threshold": threshold, **figures})
                    if part == "test":
                        table = _predictions(prepared, rows[part], *decided)
                        write_predictions(table.assign(**keys).astype({"subset": "str"}))
    write_json(folder / "rules.json", {"rules": rules})
    write_parquet(pd.DataFrame(records), results / spec.product)


def _sample(file: Path, entry: Entry, part: str, rows: Codes, fold: Fold) -> Sample:
    outputs = {name: read_array(file, part, name) for name in ("logits", *entry.extras)}
    weights = weights_of(fold.prepared.rows.iloc[rows])
    return Sample(outputs, fold.prepared.labels[rows], fold.attributes[rows], weights)


def _deciders(
    spec: EvaluateSpec, policy: Policy, entry: Entry, samples: dict[str, Sample]
) -> Iterator[tuple[Subset, float | None, Decider]]:
    fit: Fit = import_module(str(spec.context.decisions)).fit
    unlabelled = samples["validation"].joined(samples["train"])
    for subset in entry.audited:
        fitting = Fitting(
            samples["validation"],
            samples.get(LEFT_OUT),
            subset,
            spec.decision_settings,
            spec.evaluation.min_cell_rows,
            policy,
            unlabelled,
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
