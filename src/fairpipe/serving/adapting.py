"""A copy of a model folder whose rules are refitted to one site."""

import shutil
from itertools import groupby
from pathlib import Path

import numpy as np

from fairpipe.data.prepared import codes_of, weights_of
from fairpipe.decisions import adapt
from fairpipe.errors import FairpipeError
from fairpipe.fairness.calibration import Calibration
from fairpipe.fairness.scores import Floats
from fairpipe.serving.card import CARD, Adaptation, Card
from fairpipe.serving.site import NewSite
from fairpipe.settings.methods import METHODS
from fairpipe.storage import atomic, write_json

UNLIKELY_TO_BE_MISSED = 10
"""Where so many rows of a class are expected, chance gives none once in 20,000 times."""


def check_target(source: Path, target: Path) -> None:
    if target.resolve().is_relative_to(source.resolve()) or target.exists():
        raise FairpipeError(f"{target} exists, or lies within the model. Name a new folder.")


def adapted_card(site: NewSite) -> Card:
    model, origin, rows = site.model, site.origin, site.rows
    card, policy = model.card, site.origin.policy.resolved
    _check_size(weights_of(rows), len(rows), adapt.rows_needed(policy))
    if len(card.classes) > 2 and card.strength is None:
        raise FairpipeError("This model has no threshold and no tilt to refit. Use a dial model.")
    labels = codes_of(rows["label"])
    attributes = np.column_stack([codes_of(rows[name]) for name in card.attributes])
    # A value that training never met is in none of the groups that the base can tell apart.
    attributes[attributes >= [len(levels) for levels in origin.levels]] = -1

    choices, outputs = [], None
    for name, own in groupby(card.choices, key=lambda choice: choice.subset):
        old = {choice.strength: choice for choice in own}
        first, subset = next(iter(old.values())), model.subset_named(name)
        if outputs is None or METHODS[card.method].subsets != "ignored":
            outputs = site.outputs(first, subset)
        calibration = Calibration(*first.calibration or ())
        _check_labels(site, calibration.probabilities(outputs["logits"]))
        sample = adapt.site_sample(outputs, calibration, attributes, labels, weights_of(rows))
        rules = {strength: choice.rule for strength, choice in old.items()}
        refitted = adapt.adapted(rules, sample, policy, origin.min_cell_rows)
        choices += [old[s].model_copy(update={"rule": rule}) for s, rule in refitted.items()]
    known = {
        "labelled": int((labels >= 0).sum()),
        "with_attributes": int((attributes >= 0).any(1).sum()),
    }
    adaptation = Adaptation(rows=len(rows), **known)
    # What the tests found was of the rules that these replace.
    untested = origin.model_copy(update={"verdict": None, "flag_rate": None, "tested": []})
    return card.model_copy(update={"choices": choices, "adapted": adaptation, "origin": untested})


def _check_size(weights: Floats | None, rows: int, needed: int) -> None:
    """By Kish's effective size, or one row of totals could outweigh all the others."""
    takes = f"Adapting takes at least {needed:,} rows"
    if rows < needed:
        raise FairpipeError(f"{takes}, and there are {rows:,}.")
    if weights is not None and (worth := round(weights.sum() ** 2 / (weights**2).sum())) < needed:
        raise FairpipeError(
            f"{takes}, and by their weights these {rows:,} count as {worth:,}. The heaviest is "
            f"data row {weights.argmax() + 1}."
        )


def _check_labels(site: NewSite, probabilities: Floats) -> None:
    """A target that is coded otherwise than in training can read as one class throughout."""
    labels, target = codes_of(site.rows["label"]), site.origin.roles.target.column
    if len(found := np.unique(labels[labels >= 0])) == 1:
        expected = (1 - probabilities[found[0], labels >= 0]).sum()
        if expected > UNLIKELY_TO_BE_MISSED:
            raise FairpipeError(
                f"Every labelled row is of one class, where the model expects {expected:,.0f} of "
                f"another. Code {target!r} as in training, or leave it out."
            )


def write_copy(source: Path, target: Path, card: Card) -> None:
    check_target(source, target)
    with atomic(target) as folder:
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".snakemake*"))
        write_json(folder / CARD, card.model_dump(mode="json"))
