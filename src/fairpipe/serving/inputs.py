"""New rows, turned into a network's inputs exactly as the training rows were."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from fairpipe.data.columns import as_numbers, as_text, spelling_aside
from fairpipe.data.features import Feature, encode
from fairpipe.data.images import UNREADABLE, disc, render
from fairpipe.data.pixels import flatten
from fairpipe.data.source import ImageFiles
from fairpipe.errors import FairpipeError, listing
from fairpipe.serving.card import Card
from fairpipe.settings.cohort import Images

ROWS_AT_ONCE = 20_000
PIXELS_AT_ONCE = 10_000_000
BLANK = "(blank)"


class TableInputs:
    def __init__(self, card: Card) -> None:
        self.encoding, self.usual = card.encoding or [], card.uncoded_shares
        self.columns = [rule["name"] for rule in self.encoding]
        self.rows = 0
        self.uncoded: dict[str, Counter[str]] = defaultdict(Counter)

    def of(self, table: pd.DataFrame) -> Iterator[NDArray[Any]]:
        self.rows += len(table)
        features, columns = zip(
            *(self._raw(table[r["name"]], r) for r in self.encoding), strict=True
        )
        raw = np.column_stack(columns)
        for start in range(0, len(raw), ROWS_AT_ONCE):
            yield encode(raw[start : start + ROWS_AT_ONCE], features, self.encoding)

    def _raw(self, column: pd.Series, rule: dict[str, Any]) -> tuple[Feature, NDArray[Any]]:
        name = rule["name"]
        if "levels" not in rule:
            numbers = as_numbers(column, "Correct it, or state reading.decimal or reading.missing.")
            if not rule["flag_missing"] and (blanks := int(numbers.isna().sum())):
                self.uncoded[name][BLANK] += blanks
            return Feature(name, None), numbers.to_numpy()
        text = as_text(column)
        known = pd.Series(rule["levels"], dtype="str")
        strange = text[~text.isin(known)]
        if len(strange) and not self.usual.get(name):
            _refuse_respellings(strange.dropna(), known.dropna())
        self.uncoded[name].update(strange.fillna(BLANK).value_counts().to_dict())
        codes, levels = pd.factorize(text)
        return Feature(name, list(levels)), codes

    def warn(self) -> None:
        """Where training had rare values too, only if there are now far more."""
        for name, counts in self.uncoded.items():
            if counts.total() > 2 * self.usual.get(name, 0) * self.rows:
                values = listing((value for value, _ in counts.most_common()), limit=5)
                warnings.warn(
                    f"In {counts.total():,} of {self.rows:,} rows, column {name!r} holds what the "
                    f"model never or rarely saw: {values}. These rows are scored as if it said "
                    "nothing.",
                    stacklevel=2,
                )


def _refuse_respellings(strange: pd.Series, known: pd.Series) -> None:
    original = spelling_aside(strange).map(dict(zip(spelling_aside(known), known, strict=True)))
    if (row := original.first_valid_index()) is not None:
        raise FairpipeError(
            f"Column {strange.name!r} has {strange[row]!r} in data row {row + 1}, where the model "
            f"knows {original[row]!r}. Spell it the same way."
        )


class ImageInputs:
    def __init__(self, card: Card, settings: Images, root: Path) -> None:
        self.card, self.settings, self.root = card, settings, root
        self.columns = [image_column(settings)]

    def of(self, table: pd.DataFrame) -> Iterator[NDArray[Any]]:
        files = ImageFiles.named(self.root, table[self.columns[0]])
        size, scaling = self.settings.size, self.card.pixel_scaling
        # A model trained on rotated domains knows images with black corners, turned by 0 degrees.
        angles, in_view = ([0.0], disc(size)) if self.card.disc else ([], True)

        def decode(row: int) -> NDArray[np.uint8]:
            try:
                return render(files.open(row), self.settings, angles) * in_view
            except UNREADABLE as error:
                raise FairpipeError(
                    f"The image {files.path(row)}, of data row {table.index[row] + 1}, cannot be "
                    f"read ({error}). Name the images' folder with --images, or drop the row."
                ) from error

        step = PIXELS_AT_ONCE // prod(size)
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(table), step):
                pixels = np.concatenate(list(pool.map(decode, range(len(table))[start:][:step])))
                yield flatten(pixels, scaling) if scaling else pixels

    def warn(self) -> None:
        """An image is either read or refused."""


def image_column(settings: Images) -> str:
    return settings.column or "file"


def images_in(folder: Path, settings: Images) -> pd.DataFrame:
    suffixes = Image.registered_extensions().keys() - {".pdf", ".h5"}
    names = sorted(
        file.relative_to(folder).as_posix()
        for file in folder.rglob("[!.]*")
        if file.suffix.lower() in suffixes and file.is_file()
    )
    if not names:
        raise FairpipeError(f"{folder} holds no images.")
    return pd.DataFrame({image_column(settings): names})
