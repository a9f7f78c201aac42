"""Datasets that come as one archive. The unpacked folder appears whole or not at all."""

import logging
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from fairpipe.errors import FairpipeError
from fairpipe.studies.download import fetch

log = logging.getLogger(__name__)


def fetch_folder(
    urls: Sequence[str], archive: Path, *, holding: str, checksum: str | None, source: str
) -> None:
    """Fetch `archive` and unpack its folder `holding` beside it, unless that is there already."""
    target = archive.with_name(holding)
    if target.exists():
        return
    fetch(urls, archive, checksum=checksum, source=source)
    log.info("unpacking %s", archive)
    remedy = "Replace it with the official archive, or delete it to have it downloaded again."
    with TemporaryDirectory(prefix=".partial-", dir=archive.parent) as scratch:
        try:
            _extract(archive, scratch)
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise FairpipeError(f"{archive} is damaged ({error}). {remedy}") from error
        if not Path(scratch, holding).is_dir():
            raise FairpipeError(f"{archive} holds no folder {holding}. {remedy}")
        Path(scratch, holding).replace(target)


def _extract(archive: Path, folder: str) -> None:
    # Neither call writes outside `folder`: zipfile strips ".." and "/", and the filter refuses.
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder)
    else:
        with tarfile.open(archive, "r:gz") as tarred:
            tarred.extractall(folder, filter="data")
