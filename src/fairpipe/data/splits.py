"""Which rows train, validate and test when one domain is held out."""

import numpy as np
import pandas as pd

from fairpipe.data.draws import lottery
from fairpipe.errors import FairpipeError, listing, suggestion
from fairpipe.settings.cohort import Splits

TRAIN, VALIDATION, TEST, DROPPED = "train", "validation", "test", "dropped"


def assign_splits(
    rows: pd.DataFrame, held_out: str | None, settings: Splits, *, overlap: bool = False
) -> pd.Series:
    """Each row's split. With `overlap`, a person may lie in the test domain and in the sources."""
    if held_out is not None:
        check_domains(rows, held_out, settings)
        test = rows["domain"] == held_out
    elif "split" in rows:
        test = rows["split"] == TEST
    else:
        test = _draw_people(rows, settings.test, settings.seed, TEST)
    spans = rows["group_id"].isin(rows["group_id"][test]) & (not overlap)
    sources = rows[~test & ~spans]
    validation = _draw_people(sources, settings.validation, settings.seed, VALIDATION)
    validation = validation.reindex(rows.index, fill_value=False)
    split = np.select([test, spans, validation], [TEST, DROPPED, VALIDATION], TRAIN)
    _check_parts(rows, pd.Series(split), held_out, settings)
    return pd.Series(split, dtype="category")


def assign_without_test(rows: pd.DataFrame, settings: Splits) -> pd.Series:
    validation = _draw_people(rows, settings.validation, settings.seed, VALIDATION)
    return pd.Series(np.where(validation, VALIDATION, TRAIN), dtype="category")


def _draw_people(rows: pd.DataFrame, share: float, seed: int, purpose: str) -> pd.Series:
    """Which rows are drawn: `share` of the people of each domain and label, rounded."""
    people = rows.drop_duplicates("group_id")
    strata = lottery(people["group_id"], purpose, seed).groupby(
        [people["domain"], people["label"]], observed=True
    )
    drawn = strata.rank(method="first") <= np.floor(share * strata.transform("size") + 0.5)
    return rows["group_id"].isin(people["group_id"][drawn])


def check_domains(rows: pd.DataFrame, held_out: str, settings: Splits) -> None:
    sizes = rows["domain"].value_counts(sort=False)
    if held_out not in sizes:
        raise FairpipeError(
            f"held_out: no row is in domain {held_out!r}. {suggestion(held_out, sizes.index)}"
        )
    if len(sizes) < 2:
        raise FairpipeError(f"Too few domains: with {held_out!r} held out, none is left to train.")
    if len(small := sizes[sizes < settings.min_domain_rows]):
        raise FairpipeError(
            f"Domain(s) {listing(f'{name} ({size} rows)' for name, size in small.items())} fall "
            f"under splits.min_domain_rows ({settings.min_domain_rows}). Merge small ones, as in "
            f'domain: {{column: ..., levels: {{main: [{sizes.idxmax()!r}], other: ["*"]}}}}.'
        )


def _check_parts(
    rows: pd.DataFrame, split: pd.Series, held_out: str | None, settings: Splits
) -> None:
    when = "" if held_out is None else f"With {held_out!r} held out, "
    if not (split == TEST).any():
        raise FairpipeError("No row is left to test on. Add rows, or check the `split` column.")
    for part in (TRAIN, VALIDATION) if settings.validation else (TRAIN,):
        if rows["label"][split == part].nunique() < 2:
            raise FairpipeError(
                f"{when}the {(split == part).sum():,} {part} rows hold fewer than two classes "
                f"({(split == DROPPED).sum():,} rows were dropped for sharing a person with the "
                "test rows). Add rows, or change `domain`, `group` or splits.validation."
            )
    emptied = set(rows["domain"]) - set(rows["domain"][split == TRAIN]) - {held_out}
    if emptied:
        raise FairpipeError(
            f"{when}no training row is left in {listing(sorted(emptied))}: all its people also "
            "lie among the test rows. Change `group`, or merge domains with `levels`."
        )
