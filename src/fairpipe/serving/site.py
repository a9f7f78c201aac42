"""A new site's rows, with whatever labels and attributes they hold, in the model's own terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.data.cohort import MAX_LEVELS, NO_DOMAIN, checked_weights
from fairpipe.data.columns import as_text, levels_of
from fairpipe.data.prepared import WEIGHT, weights_of
from fairpipe.data.table import column_as_read
from fairpipe.decisions.base import Outputs
from fairpipe.errors import FairpipeError, listing
from fairpipe.fairness.outcome import Subset
from fairpipe.fairness.scores import Booleans
from fairpipe.serving.card import Choice, Origin
from fairpipe.serving.inputs import Inputs
from fairpipe.serving.model import Model, Rows
from fairpipe.settings.variables import Variable


@dataclass(frozen=True)
class NewSite:
    model: Model
    origin: Origin
    rows: pd.DataFrame
    """As prepared, for every row. A label or an attribute is missing where it is not given."""
    inputs: Inputs
    raw: list[Any]
    lacks: list[str]
    """The columns of attributes and weights that the table does not have."""
    unnamed: int
    """The rows that do not say whose they are, if the training rows did."""

    @classmethod
    def read(
        cls, model: Model, rows: Rows, images: str | Path | None, reading: Mapping[str, Any]
    ) -> "NewSite":
        if (origin := model.card.origin) is None:
            raise FairpipeError(
                "This model folder is of format 1, which keeps no policy and nothing of its "
                "training rows. Repeat `fairpipe run` where it was made: nothing is trained again."
            )
        inputs, pieces = model.open(rows, images, reading)
        tables = [piece.table for piece in pieces]
        raw = [part for table in tables for part in inputs.of(table)]
        roles, table = origin.roles, pd.concat(tables)

        def given(name: str | None) -> pd.Series | None:
            return column_as_read(table[name], inputs.reading) if name in table else None

        def levels(variable: Variable, role: str, known: list[str]) -> pd.Series:
            column = given(variable.column)
            if column is None or column.isna().all():
                return pd.Series(index=table.index, dtype=pd.CategoricalDtype(known, True))
            found = levels_of(column.to_frame(), variable, role, MAX_LEVELS, known)
            return found.cat.set_categories(list(dict.fromkeys([*known, *found.dropna().unique()])))

        found = pd.DataFrame(
            {"row": table.index, "label": levels(roles.target, "target", model.classes)}
        )
        if unknown := list(found["label"].cat.categories[len(model.classes) :]):
            raise FairpipeError(
                f"The target {roles.target.column!r} holds {listing(unknown)}, but the model's "
                f"classes are {listing(model.classes)}."
            )
        # The training sites' names, and any merging of them, say nothing of a new one's.
        sites = (
            given(roles.domain.column)
            if isinstance(roles.domain, Variable) and not roles.domain.bins
            else None
        )
        found["domain"] = pd.Categorical(
            [NO_DOMAIN] * len(table) if sites is None else as_text(sites).fillna(NO_DOMAIN)
        )
        people = given(roles.group)
        alone = "row " + found["row"].astype("str")
        found["group_id"] = alone if people is None else as_text(people).fillna(alone)
        for variable, known in zip(roles.sensitive, origin.levels, strict=True):
            found[variable.label] = levels(variable, "sensitive", known)
        if (weights := given(roles.weight)) is not None:
            found[WEIGHT] = checked_weights(weights)
            if not found[WEIGHT].any():
                raise FairpipeError(f"weight: column {roles.weight!r} is 0 in every row.")
        wanted = (*(v.column for v in roles.sensitive), roles.weight)
        lacks = [column for column in wanted if column and column not in table]
        unnamed = len(table) - (0 if people is None else people.count()) if roles.group else 0
        return cls(model, origin, found, inputs, raw, lacks, unnamed)

    @property
    def counted(self) -> Booleans:
        """The rows but for those of weight 0."""
        weights = weights_of(self.rows)
        return np.full(len(self.rows), True) if weights is None else weights > 0

    def outputs(self, choice: Choice, subset: Subset) -> Outputs:
        pieces = list(self.model.outputs(self.raw, choice, subset))
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
