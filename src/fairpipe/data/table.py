"""The one reader of users' tables. Every value comes back as trimmed text, or as missing."""

import glob
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import duckdb
import pandas as pd

from fairpipe.errors import FairpipeError, listing
from fairpipe.settings.cohort import Reading

COMMA_NUMBER = r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?"
# 1,234 could be a thousand and more. These could not.
PLAINLY_DECIMAL_COMMA = r"[-+]?(0,\d+|\d+,(\d\d?|\d{4,}))"
PLAINLY_DECIMAL_POINT = r"[-+]?(0\.\d+|\d+\.(\d\d?|\d{4,}))"
DOTTED_THOUSANDS = r"[-+]?[1-9]\d{0,2}(\.\d{3})+"


def read_table(path: Path, reading: Reading) -> pd.DataFrame:
    if not path.is_file():
        raise FairpipeError(f"The table {path} does not exist.")
    try:
        cells = _read_cells(path, reading).astype("str")
    except (duckdb.Error, ValueError, BadZipFile, OSError) as error:
        cause = " ".join(str(error).splitlines()[:3])[:300]
        raise FairpipeError(
            f"{path} cannot be read as a table ({cause}). If it is text, check that it has one "
            "kind of line end, no stray quotes and the same number of fields on every line, or "
            "state its encoding, separator or skip_rows under `reading`."
        ) from error
    cells = cells.apply(lambda column: column.str.strip("\0").str.strip())
    cells = cells.mask(cells == "").dropna(how="all")
    table = _name_columns(cells, path)
    table = table.mask(table.isin(reading.missing))
    return table if reading.decimal == "." else _with_decimal_points(table, reading, path)


def _read_cells(path: Path, reading: Reading) -> pd.DataFrame:
    """The header is read as a row, since libraries rename a repeated column without a word."""
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        # Otherwise whole numbers beside a blank become floats, and long identifiers merge.
        table = pd.read_parquet(path, dtype_backend="numpy_nullable").astype("str")
        return pd.concat([table.columns.to_frame().T, table], ignore_index=True)
    if suffix == ".xlsx":
        skip = reading.skip_rows
        return pd.read_excel(path, header=None, dtype="str", skiprows=skip, keep_default_na=False)
    stated = {"sep": reading.separator, "skip": reading.skip_rows, "encoding": reading.encoding}
    options: dict[str, Any] = {
        **{key: value for key, value in stated.items() if value is not None},
        "header": False,
        "all_varchar": True,
        "comment": "",
        "hive_partitioning": False,
        # Left to guess, DuckDB joins the rows between two apostrophes.
        "quote": '"',
        "escape": '"',
    }
    # In SQL, since DuckDB's Python function of the same name takes no encoding but UTF-8.
    query = f"FROM read_csv($file, {', '.join(f'{key} = ${key}' for key in options)})"
    return duckdb.execute(query, {"file": glob.escape(str(path.resolve())), **options}).df()


def _name_columns(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    cells = cells.dropna(axis="columns", how="all")
    if len(cells) < 2:
        raise FairpipeError(f"{path} has no rows below a header.")
    header = cells.iloc[0].str.normalize("NFC")
    if len(header) == 1:
        raise FairpipeError(
            f"{path} reads as a single column, {header.iloc[0]!r:.80}. Check that every line has "
            "the same number of fields, or state reading.separator and reading.skip_rows."
        )
    if header.count() == 1:
        raise FairpipeError(
            f"{path} opens with a title, {header.dropna().iloc[0]!r}. "
            "Set reading.skip_rows to the number of lines above the header."
        )
    if len(repeated := header[header.duplicated() & header.notna()]):
        raise FairpipeError(
            f"{path} has more than one column named {listing(repeated.unique())}. Rename them, "
            "or set reading.skip_rows if that line is not the header."
        )
    # A column with no name is the row index that R and pandas write by default.
    named = cells.loc[:, header.notna()].iloc[1:]
    return named.set_axis(list(header.dropna()), axis="columns").reset_index(drop=True)


def _has_points(column: pd.Series) -> bool:
    """Beside such a column, 1,2 may be a list of codes and 52,000 a whole number."""
    return bool(column.str.fullmatch(PLAINLY_DECIMAL_POINT).any())


def _with_decimal_points(table: pd.DataFrame, reading: Reading, path: Path) -> pd.DataFrame:
    values = {name: table[name].dropna().drop_duplicates() for name in table}
    numbers = [name for name in table if values[name].str.fullmatch(COMMA_NUMBER).all()]
    evident = any(values[name].str.fullmatch(PLAINLY_DECIMAL_COMMA).any() for name in numbers)
    if reading.decimal is None and (not evident or any(map(_has_points, values.values()))):
        return table
    for name, column in values.items():
        if len(unclear := column[column.str.fullmatch(DOTTED_THOUSANDS)]):
            raise FairpipeError(
                f"{path} has decimal commas, so {unclear.iloc[0]!r} in column {name!r} is "
                "ambiguous. Save it without thousands separators, or set reading.decimal to '.'."
            )
    return table.assign(**{name: table[name].str.replace(",", ".") for name in numbers})
