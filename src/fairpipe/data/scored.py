"""A table that holds another model's scores, read as labels, logits and decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from fairpipe.data.cohort import checked, select_rows
from fairpipe.data.columns import as_numbers, as_text, column_of
from fairpipe.data.prepared import codes_of
from fairpipe.data.source import Source
from fairpipe.errors import FairpipeError, listing
from fairpipe.fairness.scores import Floats, Integers, decide
from fairpipe.settings.cohort import Cohort

NEAREST_TO_CERTAIN = 1e-15


@dataclass(frozen=True)
class Scored:
    rows: pd.DataFrame
    scores: Floats
    decisions: Integers
    dropped: dict[str, int]
    reading: str
    """How the columns were understood, in words."""
    known_scale: bool
    """Whether the scores imply probabilities, whose calibration can be measured."""


def read_scored(
    table: pd.DataFrame,
    cohort: Cohort,
    score_columns: Sequence[str],
    decision_column: str | None,
    threshold: float | None,
) -> Scored:
    rows, dropped = select_rows(Source(table), cohort)
    given = [column_of(table, name, "--score") for name in score_columns]
    given += [column_of(table, decision_column, "--decision")] if decision_column else []
    complete = pd.concat(given, axis="columns").notna().all(axis="columns").to_numpy()[rows["row"]]
    if not complete.all():
        dropped["no score or decision"] = int((~complete).sum())
        rows = checked(rows[complete], cohort)
    table, classes = table.iloc[rows["row"]], list(rows["label"].cat.categories)
    _check_count(score_columns, classes, threshold)

    values = np.column_stack([as_numbers(table[name], "Correct it.") for name in score_columns])
    values = values[:, 0] if len(classes) == 2 else values
    probabilities = bool(((values >= 0) & (values <= 1)).all())
    scores = (
        logit(values.clip(NEAREST_TO_CERTAIN, 1 - NEAREST_TO_CERTAIN)) if probabilities else values
    )
    of_classes = listing(cohort.target.positive or classes[1:] if len(classes) == 2 else classes)
    known_scale = probabilities or bool(values.min() < 0)
    kind = "probabilities" if probabilities else "log-odds" if known_scale else "rankings"
    reading = f"The scores in {listing(score_columns)} are read as {kind} of {of_classes}"
    if decision_column:
        decisions = _stated_decisions(table[decision_column], table[cohort.target.column], rows)
        reading += f", and the decisions come from {decision_column!r}."
    elif len(classes) > 2:
        decisions, reading = decide(values, 0), f"{reading}, and the highest decides."
    else:
        if threshold is None and not known_scale:
            raise FairpipeError(
                f"The scores run from {values.min():g} to {values.max():g}, so they look like "
                "neither probabilities nor log-odds. Give --threshold or --decision."
            )
        cut = 0.5 * probabilities if threshold is None else threshold
        decisions = (values >= cut).astype(np.int64)
        reading += f", and {cut:g} or more decides for it."
    return Scored(rows, scores, decisions, dropped, reading, known_scale)


def _check_count(columns: Sequence[str], classes: list[str], threshold: float | None) -> None:
    if len(classes) == 2 and len(columns) > 1:
        raise FairpipeError(f"--score takes one column, that of the class {classes[1]!r}.")
    if len(classes) > 2 and (len(columns) != len(classes) or threshold is not None):
        raise FairpipeError(
            f"The target has {len(classes)} classes. Give --score a column for each, in the order "
            f"{listing(classes)}, and no --threshold. Or make it two classes with --positive."
        )


def _stated_decisions(column: pd.Series, target: pd.Series, rows: pd.DataFrame) -> Integers:
    """They may be spelled as the target is, or number the classes from 0."""
    text, classes = as_text(column), rows["label"].cat.categories
    spellings = (
        dict(zip(as_text(target), codes_of(rows["label"]), strict=True)),
        {str(code): code for code in range(len(classes))},
    )
    readings = [text.map(codes) for codes in spellings if text.isin(list(codes)).all()]
    if not readings:
        raise FairpipeError(
            f"--decision: column {column.name!r} holds {listing(text.unique())}. It must hold the "
            f"target's values, or number its classes ({listing(classes)}) from 0."
        )
    if not readings[0].equals(readings[-1]):
        raise FairpipeError(
            f"--decision: the values of {column.name!r} could be the target's own, or number its "
            "classes from 0, and the two differ. Use --threshold."
        )
    return readings[0].to_numpy(dtype=np.int64)
