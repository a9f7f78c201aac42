"""Finding the columns that would spoil a result: identifiers, and copies of the target."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairpipe.data.features import feature_names, mostly_numbers
from fairpipe.data.prepared import codes_of
from fairpipe.errors import listing
from fairpipe.fairness.metrics import balanced_accuracy
from fairpipe.fairness.scores import Integers, auroc
from fairpipe.settings.cohort import Cohort

# A word of its own, or the end of one such as PatientID.
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|nbr|mrn|uuid|patient|subject|person))$|[a-z]I[Dd]$")
CODE_NAME = re.compile(r"(?i:(^|[\W_])(code|zip))$")
LETTERED_CODE = r"[A-Za-z]{1,2}\d[\d.]*"
ROWS_PER_VALUE_OF_AN_ID = 50
NEARLY_ALWAYS = 0.98

ADVICE = {
    "identifier": "These look like identifiers, so they are listed under `ignore`: {}.",
    "repeated": "The identifiers in {} repeat, but there is no --group. If rows belong to one "
    "person, add it, or the model is tested on people that it was trained on.",
    "copy": "These give the target away, so they are listed under `ignore`: {}. Take them off it "
    "only if they are known before the outcome is.",
    "code": "These look like codes, not amounts, so they are listed under `categorical`: {}.",
    "blank": "These inputs are blank in over nine rows of ten: {}.",
    "date": "Dates count as categories, so these are listed under `ignore`: {}. Turn them into "
    "numbers to use them.",
}


@dataclass(frozen=True)
class Review:
    settings: dict[str, list[str]]
    warnings: list[str]


def review_columns(
    table: pd.DataFrame, rows: pd.DataFrame, cohort: Cohort, *, as_inputs: bool
) -> Review:
    """Without `as_inputs`, as beside images, only a repeated identifier matters."""
    found: dict[str, list[str]] = defaultdict(list)
    labels = codes_of(rows["label"])
    for name in dict.fromkeys(
        [*feature_names(table, cohort), *filter(table.__contains__, cohort.ignore)]
    ):
        column = table[name].iloc[rows["row"]]
        identifies = _is_identifier(column.dropna())
        if (
            identifies
            and ID_NAME.search(name)
            and not cohort.group
            and column.dropna().duplicated().any()
        ):
            found["repeated"].append(name)
        if as_inputs and name not in (*cohort.ignore, *cohort.categorical, cohort.score):
            kind = "identifier" if identifies else _kind(column, labels)
            found[kind].append(name)
    settings = {
        "ignore": [*cohort.ignore, *found["identifier"], *found["copy"], *found["date"]],
        "categorical": [*cohort.categorical, *found["code"]],
    }
    return Review(
        settings, [ADVICE[kind].format(listing(found[kind])) for kind in ADVICE if found[kind]]
    )


def _kind(column: pd.Series, labels: Integers) -> str:
    values = column.dropna().drop_duplicates()
    if _gives_away(column, labels):
        return "copy"
    if len(values) and values.str.match(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}").all():
        return "date"
    if len(values) > 2 and mostly_numbers(column):
        words = values[pd.to_numeric(values, errors="coerce").isna()]
        lettered = len(words) > 2 and words.str.fullmatch(LETTERED_CODE).all()
        if lettered or ID_NAME.search(column.name) or CODE_NAME.search(column.name):
            return "code"
    return "blank" if column.isna().mean() > 0.9 else "usable"


def _is_identifier(column: pd.Series) -> bool:
    values = column.drop_duplicates()
    if ID_NAME.search(column.name):
        return len(values) > min(max(len(column) / ROWS_PER_VALUE_OF_AN_ID, 20), 1000)
    if len(values) < max(0.95 * len(column), 20) or values.str.match(r"\d{4}-\d\d-\d\d").all():
        return False
    if not mostly_numbers(values):
        return True
    if not values.str.fullmatch(r"\d+").all():
        return False
    # Amounts can be all different too, but they neither count the rows nor start with a zero.
    numbers = values.astype(float)
    counts = numbers.is_monotonic_increasing or np.ptp(numbers) < 1.2 * len(numbers)
    return bool(counts or values.str.match(r"0\d").any())


def _gives_away(column: pd.Series, labels: Integers) -> bool:
    """Whether it tells the label on its own. A blank is a value too, as in a date of death."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    if len(values) * 10 > len(column):
        numbers = pd.to_numeric(column, errors="coerce")
        if numbers.notna().all() and labels.max() == 1:
            return abs(2 * auroc(labels, numbers.to_numpy(dtype=float)) - 1) > NEARLY_ALWAYS
        codes = column.isna().to_numpy(dtype=int)
    counts = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(counts, (codes, labels), 1)
    return balanced_accuracy(labels, (counts / counts.sum(0)).argmax(1)[codes]) > NEARLY_ALWAYS
