"""Write a folder that predicts on its own, from a method trained on every domain."""

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.data.checksums import checked_notes
from fairpipe.data.prepared import Fold
from fairpipe.evaluation.results import Results
from fairpipe.reporting import notes
from fairpipe.serving.card import CARD, PLUGIN, Card, Choice
from fairpipe.settings.cohort import Images
from fairpipe.settings.experiment import Experiment
from fairpipe.settings.methods import METHODS
from fairpipe.specs import ExportSpec
from fairpipe.storage import atomic, read_json, write_json, write_text


def run(spec: ExportSpec, results: Path) -> Path:
    (layout,) = spec.experiments
    found = Results(layout, results)
    (fold,), (picked,) = found.folds, found.choices.itertuples()
    result = next(result for result in layout.results if picked.variant in result.variants)
    point = result.variants[picked.variant]
    networks = {run: f"networks/{index}" for index, run in enumerate(result.runs)}
    encoding = fold.facts["encoding"]
    if encoding and layout.settings.is_restricted:
        encoding = _without_rare_values(fold, layout.settings.evaluation.min_cell_rows)
    card = Card(
        about=f"{notes.titled(layout.settings.title, [found])}. {notes.data_note(found)}",
        method=result.method,
        classes=found.prepared.classes,
        attributes=found.prepared.attribute_names,
        missing=layout.settings.reading.missing,
        encoding=encoding,
        uncoded_shares=_uncoded_shares(fold, encoding or []),
        images=_portable_images(layout.settings),
        disc=found.prepared.facts["disc"],
        pixel_scaling=fold.facts["pixel_scaling"],
        point=point,
        strength=None if pd.isna(picked.strength) else picked.strength,
        choices=[
            Choice(
                subset=fitted["subset"],
                strength=fitted["strength"],
                network=networks[fitted["run"]],
                rule=fitted["rule"],
            )
            for fitted in read_json(results / result.evaluated / "rules.json")["rules"]
            if fitted["variant"] == point
        ],
    )
    target = results / layout.folder / "models" / result.method
    with atomic(target) as folder:
        for trained, network in networks.items():
            read_json(results / trained / "model.json")
            checked_notes(results / trained / "model.safetensors")
            (folder / network).mkdir(parents=True)
            for name in ("model.json", "model.safetensors"):
                shutil.copyfile(results / trained / name, folder / network / name)
        write_json(folder / CARD, card.model_dump(mode="json"))
        if plugin := METHODS[result.method].plugin:
            write_text(folder / PLUGIN, plugin.source)
    return target


def _without_rare_values(fold: Fold, least: int) -> list[dict[str, Any]]:
    """A value that few people have could tell who they are. Its input stays, and is never set."""
    train, encoding = fold.positions("train"), []
    people = fold.prepared.rows["group_id"].iloc[train]
    for index, rule in enumerate(fold.facts["encoding"]):
        if levels := fold.prepared.facts["features"][index]["levels"]:
            counts = people.groupby(fold.prepared.inputs[train, index].astype(int)).nunique()
            common = {None, *(levels[code] for code in counts.index[counts >= least] if code >= 0)}
            # No value is ever read as empty text.
            rule = rule | {"levels": [level if level in common else "" for level in rule["levels"]]}
        encoding.append(rule)
    return encoding


def _uncoded_shares(fold: Fold, encoding: list[dict[str, Any]]) -> dict[str, float]:
    shares, train = {}, fold.positions("train")
    for index, rule in enumerate(encoding):
        if levels := fold.prepared.facts["features"][index]["levels"]:
            coded = pd.Series([*levels, None]).isin(rule["levels"]).to_numpy(copy=True)
            coded[-1] = None in rule["levels"]  # a blank is stored as -1
            shares[rule["name"]] = float(
                np.mean(~coded[fold.prepared.inputs[train, index].astype(int)])
            )
    return shares


def _portable_images(settings: Experiment) -> Images | None:
    images = settings.images
    if not (images and images.root and settings.table):
        return images
    root = os.path.relpath(images.root.expanduser(), settings.table.expanduser().parent)
    return images.model_copy(update={"root": Path(root)})
