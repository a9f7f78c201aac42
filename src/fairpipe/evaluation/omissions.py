"""The rows that were read, and that no figure or no group holds."""

from collections.abc import Iterator, Mapping

import pandas as pd

from fairpipe.settings.cohort import Cohort

# Prepared data files a row without a person under the config's key for that column.
WORDED = {"no group": "no person"}


def left_out_notes(
    rows: pd.DataFrame, cohort: Cohort, dropped: Mapping[str, int], own_table: bool
) -> Iterator[str]:
    if dropped:
        yield f"Rows dropped: {_counted({WORDED.get(why, why): n for why, n in dropped.items()})}."
    if own_table and dropped.keys() & {"no label", "no domain", "no group"}:
        yield f"These count as blank (reading.missing): {', '.join(cohort.reading.missing)}."
    if (missing := rows[cohort.attribute_names].isna().sum()).any():
        yield f"Rows in no group, for lack of a value: {_counted(dict(missing[missing > 0]))}."


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} ({reason})" for reason, count in counts.items())
