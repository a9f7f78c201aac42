"""A model folder, opened for predicting."""

import os
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fairpipe.data.columns import column_of
from fairpipe.data.table import Piece, as_read, read_table_in_pieces
from fairpipe.errors import FairpipeError, as_names, listing, require, suggestion
from fairpipe.fairness.outcome import Subset
from fairpipe.fairness.scores import score_columns
from fairpipe.methods.base import Method
from fairpipe.serving.card import PLUGIN, Card, Choice
from fairpipe.serving.inputs import ImageInputs, TableInputs, images_in
from fairpipe.settings.base import parse
from fairpipe.settings.cohort import Reading
from fairpipe.settings.experiment import subset_name
from fairpipe.settings.methods import METHODS
from fairpipe.settings.plugins import load_plugin, read_plugin
from fairpipe.training.device import pick_device
from fairpipe.training.models import load_models, predict

Rows: TypeAlias = pd.DataFrame | str | Path


class Model:
    """`classes` lists what `decision` numbers, and `attributes` what `fair_to` may name.

    `strength` is the one that validation picked, or None if the method has none.
    """

    def __init__(self, folder: Path, plugin: Path | None = None) -> None:
        self._folder, self._card = folder.absolute(), Card.read(folder)
        self.classes, self.attributes = self._card.classes, self._card.attributes
        self.strength = self._card.strength
        if plugin:
            load_plugin(read_plugin(plugin))
        if self._card.method not in METHODS:
            raise FairpipeError(
                f"The method {self._card.method!r} is not built in. Its code is in "
                f"{folder / PLUGIN}, which runs only if you trust it and name it with --plugin, or "
                "as `plugin` in Python."
            )
        self._networks: dict[str, Method[Any]] = {}
        self._network(self._card.choices[-1])  # the default's, so that damage shows at once

    def _network(self, choice: Choice) -> Method[Any]:
        if choice.network not in self._networks:
            stored = load_models(self._folder / choice.network)[self._card.point]
            self._networks[choice.network] = stored.to(pick_device())
        return self._networks[choice.network]

    def predict(self, rows: Rows, **options: Any) -> pd.DataFrame:
        """All of `stream`, as one table. A DataFrame's index is kept."""
        found = pd.concat(self.stream(rows, **options), ignore_index=True)
        return found.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else found

    def stream(
        self,
        rows: Rows,
        *,
        fair_to: Sequence[str] | str | None = None,
        strength: float | None = None,
        keep: Sequence[str] | str = (),
        images: str | Path | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Iterator[pd.DataFrame]:
        """Predictions for a DataFrame, a table's file or a folder of images, piece by piece.

        `fair_to` defaults to all the attributes. `keep` names columns to copy to the output,
        `images` the folder that file names start from, and `reading` is as in a config.
        """
        require(rows, pd.DataFrame | str | os.PathLike, "rows", "a DataFrame or a path")
        require(strength, Real | None, "strength", "a number")
        require(images, str | os.PathLike | None, "images", "a folder's path")
        require(reading, Mapping | None, "reading", "a dict")
        subset = self._subset(fair_to)
        choice = self._choice(subset, strength)
        network = self._network(choice)
        inputs, pieces, keep = self._open(rows, images, reading or {}, as_names(keep, "keep"))
        for table, as_given in pieces:
            _require_columns(table, inputs.columns)
            decided = [
                choice.rule.decide(predict(network, x, np.arange(len(x)), subset).outputs)
                for x in inputs.of(table)
            ]
            scores, decisions = map(np.concatenate, zip(*decided, strict=True))
            named = {"decision": decisions, "class": np.array(self.classes)[decisions]}
            found = pd.DataFrame(score_columns(scores) | named, table.index)
            if clash := set(keep) & {"row", *found}:
                raise FairpipeError(f"keep: the output has its own column {listing(clash)}.")
            kept = [column_of(as_given, name, "keep") for name in dict.fromkeys(keep)]
            yield pd.concat([table.index.to_series(name="row"), *kept, found], axis="columns")
        inputs.warn()

    def _open(
        self, rows: Rows, images: str | Path | None, stated: Mapping[str, Any], keep: Sequence[str]
    ) -> tuple[TableInputs | ImageInputs, Iterable[Piece], Sequence[str]]:
        card = self._card
        reading = parse(Reading, {"missing": card.missing, **stated}, "reading")
        path = None if isinstance(rows, pd.DataFrame) else Path(rows)
        inputs: TableInputs | ImageInputs = TableInputs(card)
        if card.images and path and path.is_dir():
            inputs = ImageInputs(card, card.images, path)
            files = images_in(path, card.images)
            return inputs, [Piece(files, files)], [*inputs.columns, *keep]
        if card.images:
            beside = (path.parent if path else Path()) / (card.images.root or "")
            inputs = ImageInputs(card, card.images, Path(images or beside))
        elif images or (path and path.is_dir()):
            raise FairpipeError("This model reads a table's columns, not images.")
        if path:
            return inputs, read_table_in_pieces(path, reading, alone=inputs.columns[0]), keep
        return inputs, [as_read(rows, reading)], keep

    def _subset(self, fair_to: Sequence[str] | str | None) -> Subset:
        if fair_to is None:
            return tuple(range(len(self.attributes)))
        names = as_names(fair_to, "fair_to")
        for name in set(names) - set(self.attributes):
            raise FairpipeError(
                f"The model was not trained with the attribute {name!r}. "
                + suggestion(name, self.attributes)
            )
        entry = METHODS[self._card.method]
        if entry.subsets == "ignored" and self.strength is None:
            warnings.warn(f"{entry.title} decides alike whatever fair_to names.", stacklevel=2)
        return tuple(index for index, name in enumerate(self.attributes) if name in names)

    def _choice(self, subset: Subset, strength: float | None) -> Choice:
        name = subset_name(subset, self.attributes)
        choices = [choice for choice in self._card.choices if choice.subset == name]
        if not choices:
            raise FairpipeError(f"fair_to must name some of {listing(self.attributes)}.")
        if self.strength is None:
            if strength is not None:
                title = METHODS[self._card.method].title
                raise FairpipeError(f"{title} has no strength to choose. Use a dial model.")
            return choices[0]
        wanted = self.strength if strength is None else strength
        fitted = [choice.strength or 0 for choice in choices]
        if not fitted[0] <= wanted <= fitted[-1]:
            raise FairpipeError(
                f"strength must lie between {fitted[0]:g} and {fitted[-1]:g}, not {wanted:g}. "
                "For more, add to the dial's `strengths` and run again: nothing is retrained."
            )
        if fitted[above := bisect_left(fitted, wanted)] == wanted:
            return choices[above]
        share = (wanted - fitted[above - 1]) / (fitted[above] - fitted[above - 1])
        rule = choices[above - 1].rule.towards(choices[above].rule, share)
        return choices[above].model_copy(update={"rule": rule})


def _require_columns(table: pd.DataFrame, needed: list[str]) -> None:
    if absent := [name for name in needed if name not in table]:
        spare = [name for name in table if name not in needed]
        hint = f" Its other columns are {listing(spare)}." if spare else ""
        raise FairpipeError(f"The model needs {listing(absent)}, which the table lacks.{hint}")
