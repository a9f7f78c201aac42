"""UCI Adult: 48,842 records of the 1994 US census (Becker and Kohavi, 1996; CC BY 4.0)."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from fairpipe.data.download import fetch
from fairpipe.data.layout import locate
from fairpipe.data.source import OWN_SPLIT, Source
from fairpipe.errors import FairpipeError
from fairpipe.storage import file_digest

URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/adult"
SHA256 = {
    "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
}
COLUMNS = [
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation",
    "relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week",
    "native-country", "income",
]  # fmt: skip


def download(source: str, folder: Path, url: str | None) -> None:
    for name, sha256 in SHA256.items():
        fetch([f"{(url or URL).rstrip('/')}/{name}"], folder / name, sha256=sha256, source=source)


def index_files(source: str, root: Path) -> list[Path]:
    return [locate(root, name, source=source) for name in SHA256]


def read(roots: Mapping[str, Path]) -> Source:
    train, test = files = index_files("adult", roots["adult"])
    table = pd.concat([_read_part(train, "train"), _read_part(test, "test")], ignore_index=True)
    table["income"] = table["income"].str.removesuffix(".")  # only adult.test has the dot
    official = all(file_digest(file) == SHA256[file.name] for file in files)
    return Source(table, caveat=None if official else "The files differ from UCI's release.")


def _read_part(path: Path, split: str) -> pd.DataFrame:
    # "?" stays a category, as in the studies. adult.test opens with a line that starts with "|".
    try:
        part = pd.read_csv(path, header=None, skipinitialspace=True, comment="|")
    except ValueError as error:
        raise FairpipeError(f"{path} is not in Adult's format: {error}") from error
    if part.shape[1] != len(COLUMNS) or part.isna().any(axis=None):
        raise FairpipeError(
            f"{path} is cut short or not in Adult's format: every line needs {len(COLUMNS)} fields."
        )
    return part.set_axis(COLUMNS, axis=1).assign(**{OWN_SPLIT: split})
