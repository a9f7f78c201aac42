"""The settings that a first run starts from."""

from typing import Any

import numpy as np
import pandas as pd

from fairpipe.gpus import local_gpus
from fairpipe.settings.cohort import Cohort, Splits
from fairpipe.settings.variables import REST, Variable

MOST_HELD_OUT = 4
MERGED = "smaller sites"
STEPS_PER_EPOCH = 300
RAMPS = 32


def domains(rows: pd.DataFrame, cohort: Cohort) -> dict[str, Any]:
    """Sites too small to stand alone are merged, and only the largest are held out."""
    if not isinstance(cohort.domain, Variable) or cohort.domain.bins:
        return {}
    settings: dict[str, Any] = {}
    sizes, least = rows["domain"].value_counts(), Splits().min_domain_rows
    large = sizes[sizes >= least]
    if 0 < sizes.sum() - large.sum() < least:  # together they are still too small
        large = large.iloc[:-1]
    if 0 < len(large) < len(sizes):
        levels = {site: [site] for site in large.index if site != MERGED} | {MERGED: [REST]}
        settings["domain"] = {"column": cohort.domain.column, "levels": levels}
    if len(large) + bool(settings) > MOST_HELD_OUT:
        settings["held_out"] = list(large.index[:MOST_HELD_OUT])
    return settings


def with_methods(
    settings: dict[str, Any], rows: pd.DataFrame, backbone: str | None
) -> dict[str, Any]:
    methods: dict[str, object] = {"erm": {}, "dial": {}}
    training: dict[str, object] = {}
    if "images" not in settings:
        methods["trees"], settings = {}, settings | {"ramps": RAMPS}
        training["batch_size"] = 2 ** int(np.clip(np.log2(len(rows) / STEPS_PER_EPOCH), 5, 11))
    elif backbone:
        training = {"encoder": backbone, "pretrained": True, "epochs": 4, "learning_rate": 3e-4}
        settings = settings | {"images": settings["images"] | {"size": 224 if local_gpus() else 64}}
    if rows["label"].nunique() == 2:
        methods["threshold_optimizer"] = {}
    return settings | {"training": training, "methods": methods}
