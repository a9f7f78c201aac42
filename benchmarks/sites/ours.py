"""fairpipe's own models. Each yields its decisions on the target rows, by subset and strength."""

import os
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import yaml
from trial import Trial

from fairpipe.api import load_model
from fairpipe.decisions.base import Outputs
from fairpipe.fairness.outcome import Subset, nonempty_subsets
from fairpipe.serving.adapting import adapted_card
from fairpipe.serving.card import Card
from fairpipe.serving.model import Model
from fairpipe.serving.site import NewSite

RELEASED_STEPS = 300
"""The steps of an epoch from which the first release's `init` found its batch size."""


class Point(NamedTuple):
    subset: Subset
    strength: float
    decisions: np.ndarray
    picked: bool = False
    """Whether the source rows pick it."""


def plain(trial: Trial) -> Iterator[Point]:
    decisions = trial.model("erm").predict(trial.task.target)["decision"].to_numpy()
    for subset in nonempty_subsets(len(trial.task.attributes)):
        yield Point(subset, 0, decisions, picked=True)


def dial(trial: Trial) -> Iterator[Point]:
    model = trial.model("dial")
    yield from _points(model, model.card, trial.at_targets)


def adapted(trial: Trial) -> Iterator[Point]:
    """To each target site apart, from its inputs alone."""
    model, target = trial.model("dial"), trial.task.target
    sites = list(target.groupby("site").indices.values())
    by_site = []
    for rows in sites:
        card = adapted_card(NewSite.read(model, target[trial.task.inputs].iloc[rows], None, {}))
        by_site.append(_points(model, card, {k: v[rows] for k, v in trial.at_targets.items()}))
    order = np.argsort(np.concatenate(sites))
    for points in zip(*by_site, strict=True):
        yield points[0]._replace(decisions=np.concatenate([p.decisions for p in points])[order])


def released(trial: Trial) -> Iterator[Point]:
    """The first release's dial, on five networks, trained by that release's own code."""
    if trial.released is None:
        raise SystemExit("Name a checkout of the first release with --released.")
    folder, target = trial.folder / "released", "results/experiments/own/models/dial"
    largest = trial.task.source["site"].mode()[0]  # it must name one, though none is left out here
    batch = 2 ** int(np.clip(np.log2(len(trial.task.source) / RELEASED_STEPS), 5, 11))
    as_its_init = {"ramps": 32, "training": {"batch_size": batch}}
    own = trial.settings | as_its_init | {"held_out": [largest], "methods": {"dial": {}}}
    folder.mkdir(exist_ok=True)
    config = {"hardware": "cpu", "experiments": {"own": own | {"store_embeddings": False}}}
    (folder / "fairpipe.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-c", "from fairpipe.cli.main import main; main()"]
    subprocess.run(
        [*command, "run", target, "--cores", "1"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(trial.released.resolve() / "src")},
        check=True,
    )
    model = load_model(folder / target)
    subset, choice = model.default()
    inputs, pieces = model.open(trial.task.target)
    found = list(model.outputs((x for p in pieces for x in inputs.of(p.table)), choice, subset))
    outputs = {name: np.concatenate([piece[name] for piece in found]) for name in found[0]}
    yield from _points(model, model.card, outputs)


def _points(model: Model, card: Card, outputs: Outputs) -> Iterator[Point]:
    for choice in card.choices:
        if subset := model.subset_named(choice.subset):
            decisions = choice.rule.decide(outputs)[1]
            yield Point(subset, choice.strength or 0, decisions, choice.strength == card.strength)
