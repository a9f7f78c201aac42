"""Finding a table's images from the name of their column, of their folder, or both."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.data.images import UNREADABLE
from fairpipe.data.source import ImageFiles
from fairpipe.errors import FairpipeError, listing

ROWS_LOOKED_AT = 30


def image_settings(table: pd.DataFrame, beside: Path, given: list[str]) -> dict[str, Any]:
    columns = [name for name in given if name in table][:1]
    folders = [Path(name) for name in given if [name] != columns or given.count(name) > 1]
    if unknown := [folder for folder in folders if not folder.is_dir()]:
        raise FairpipeError(f"--images: {listing(unknown)} is neither a column nor a folder.")
    folders = folders or [beside, *sorted(path for path in beside.iterdir() if path.is_dir())]
    sample = table.iloc[:: max(len(table) // ROWS_LOOKED_AT, 1)]
    found = [
        (column, files)
        for column in columns or table
        for folder in dict.fromkeys(folders)
        if _any_exists(files := ImageFiles.named(folder, sample[column]))
    ]
    if len(found) != 1:
        places = listing(f"{column} in {files.root}" for column, files in found)
        raise FairpipeError(
            (
                f"The images could be {places}."
                if found
                else f"No file that the table names is in {folders[0]}."
            )
            + " Give the column and the folder, as in --images file scans/."
        )
    ((column, files),) = found
    grey = all(_is_grey(files, row) for row in range(len(sample)))
    return {"column": column, "root": str(files.root), "colour": "grey" if grey else "rgb"}


def _any_exists(files: ImageFiles) -> bool:
    # Unlike Path's, this one does not raise on a cell of long text.
    return any(os.path.isfile(files.root / name) for name in files.names)  # noqa: PTH113


def _is_grey(files: ImageFiles, row: int) -> bool:
    try:
        return not np.ptp(np.asarray(files.open(row).convert("RGB")), axis=2).any()
    except UNREADABLE:
        return True  # it is reported when the images are prepared
