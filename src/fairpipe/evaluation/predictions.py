"""What each model decided on the tested rows, from its stored outputs and its stored rules."""

from collections.abc import Callable, Container, Iterator
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairpipe.data.outputs import read_index, read_outputs
from fairpipe.data.prepared import read_pieces
from fairpipe.decisions.rule import Rule
from fairpipe.evaluation.results import Results
from fairpipe.fairness.scores import Floats, Integers, score_columns
from fairpipe.settings.experiment import subset_name
from fairpipe.specs import Result
from fairpipe.storage import read_json


class Decided(NamedTuple):
    """By one rule, for each tested row."""

    scores: Floats
    decisions: Integers


class Fitted(NamedTuple):
    variant: str
    subset: str
    strength: float
    decide: Callable[[], tuple[Floats, Integers]]

    def is_at(self, variant: str, strength: float) -> bool:
        return self.variant == variant and np.array_equal(self.strength, strength, equal_nan=True)


def rules_of(results: Results, result: Result) -> Iterator[Fitted]:
    """Each rule of one job. It decides only when it is asked to."""
    folder, names = results.root / result.evaluated, results.prepared.attribute_names
    stored = read_json(folder / "rules.json")["rules"]
    embedded = results.root / result.embedded
    entries = {
        (entry.point, subset_name(subset, names)): entry
        for entry in read_index(embedded)
        for subset in entry.audited
    }
    by_file = {entry.file: entry for entry in entries.values()}
    outputs = cache(lambda file: read_outputs(embedded / file, by_file[file], "test"))

    def decide(fitted: dict[str, object], file: str) -> tuple[Floats, Integers]:
        return Rule.model_validate(fitted).decide(outputs(file))

    found: list[tuple[Any, ...]] = [
        (
            f["variant"],
            f["subset"],
            f["strength"],
            partial(decide, f["rule"], entries[f["variant"], f["subset"]].file),
        )
        for f in stored
    ]
    for piece in () if stored else filter(len, read_pieces(folder / "predictions.parquet")):
        decided = partial(Decided, scores_in(piece), piece["decision"].to_numpy())
        found.append((*piece[["variant", "subset", "strength"]].iloc[0], decided))
    for point, subset, strength, decider in found:
        for variant in (name for name, place in result.variants.items() if place == point):
            yield Fitted(variant, subset, np.nan if strength is None else strength, decider)


def default_rule(results: Results, method: str) -> Decided:
    """As the model folder decides: fair to all attributes, and trained with the first seed."""
    everything, seed = "+".join(results.prepared.attribute_names), results.layout.settings.seeds[0]
    # A method's results come in the order of the folds.
    pieces = [
        fitted.decide()
        for result in results.layout.results
        if (result.method, result.seed) == (method, seed)
        for fitted in rules_of(results, result)
        if fitted.subset == everything and fitted.is_at(*results.choice(method))
    ]
    return Decided(*map(np.concatenate, zip(*pieces, strict=True)))


def predictions(
    results: Results, methods: Container[str] | None = None, *, selected: bool = False
) -> Iterator[pd.DataFrame]:
    """One combination of the six keys at a time. `selected` keeps each fold's own pick alone."""
    prepared, folds = results.prepared, dict(zip(results.layout.splits, results.folds, strict=True))
    repeated = lru_cache(64)(lambda text, count: pd.array([text], dtype="str").repeat(count))
    for result in results.layout.results:
        if methods is not None and result.method not in methods:
            continue
        fold = folds[result.split]
        test, sites = prepared.rows.iloc[fold.positions("test")], list(fold.tested_sites())
        labels = prepared.labels[fold.positions("test")]
        attributes = [test[prepared.attribute_names].iloc[rows].astype("str") for _, rows in sites]
        pick = results.fold_choice(result.method, sites[0][0]) if selected else None
        for fitted in rules_of(results, result):
            if pick is None or fitted.is_at(*pick):
                scores, decisions = fitted.decide()
                for (site, rows), own in zip(sites, attributes, strict=True):
                    columns = {
                        "method": repeated(result.method, len(rows)),
                        "variant": repeated(fitted.variant, len(rows)),
                        "subset": repeated(fitted.subset, len(rows)),
                        "strength": float(fitted.strength),
                        "held_out": repeated(site, len(rows)),
                        "seed": result.seed,
                        "row": test["row"].to_numpy()[rows],
                        "label": labels[rows],
                        **score_columns(scores[rows]),
                        "decision": decisions[rows],
                        **{name: column.array for name, column in own.items()},
                    }
                    yield pd.DataFrame(columns, copy=False)


def scores_in(predictions: pd.DataFrame) -> Floats:
    # A binary target has no score_2, unless that is an attribute, which is text.
    per_class = predictions.select_dtypes("float").filter(regex=r"^score_\d+$")
    return (per_class if per_class.shape[1] else predictions["score"]).to_numpy()
