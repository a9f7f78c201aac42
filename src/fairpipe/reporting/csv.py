"""CSV files in which text stays text when a spreadsheet opens them."""

import re
from pathlib import Path

import pandas as pd

from fairpipe.storage import atomic

FORMULA = re.compile(r"[=@]|[-+](?![\d.]+$)")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        table.map(_defused).rename(columns=_defused).to_csv(scratch, index=False)


def _defused(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
