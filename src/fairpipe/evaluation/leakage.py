"""How much of each attribute the probes recover, and what to compare that with."""

import pandas as pd

from fairpipe.evaluation.probes import label_reveals
from fairpipe.evaluation.results import Results


def label_reference(results: Results) -> pd.DataFrame:
    prepared = results.prepared
    records = []
    for fold in results.folds:
        train, test = fold.positions("train"), fold.positions("test")
        for name, truth in zip(prepared.attribute_names, prepared.attributes.T, strict=True):
            labels = prepared.labels
            figures = label_reveals(labels[train], truth[train], labels[test], truth[test])
            records += [{"held_out": site, "predicts": name, **figures} for site in fold.site_names]
    return pd.DataFrame(records)


def strongest(probes: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each model, embedding and thing predicted, the row of the probe that scores highest."""
    model = ["method", "variant", "subset", "held_out", "seed", "embedding", "predicts"]
    ranked = probes.sort_values(by, ascending=False, kind="stable")
    return ranked.drop_duplicates(model).sort_index()


def protected(probes: pd.DataFrame) -> pd.DataFrame:
    """The probes of the attributes that a model was asked to be fair to."""
    pairs = zip(probes["predicts"], probes["subset"], strict=True)
    return probes[[predicts in subset.split("+") for predicts, subset in pairs]]
