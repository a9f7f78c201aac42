"""Checked downloads. A file gets its name only once it is whole."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pooch
import requests

from fairpipe.errors import FairpipeError
from fairpipe.storage import atomic, file_digest

log = logging.getLogger(__name__)


def fetch(urls: Sequence[str], target: Path, *, sha256: str | None, source: str) -> Path:
    """Download `target` from the first of `urls` that serves it whole.

    A file that is already there, perhaps put there by hand, is checked and kept.
    `source` is the dataset's key under `data:`.
    """
    if target.exists():
        if sha256 not in (None, found := file_digest(target)):
            raise FairpipeError(
                f"{target} has the wrong checksum (SHA-256 {found}, expected {sha256}). "
                "Replace it, or delete it to have it downloaded again."
            )
        return target
    failures = []
    for url in urls:
        log.info("downloading %s", url)
        try:
            with atomic(target) as scratch:
                pooch.HTTPDownloader(timeout=60, chunk_size=1 << 20)(url, str(scratch), None)
                _check(scratch, sha256)
        except (requests.RequestException, FairpipeError) as error:
            failures.append(f"{url}: {error}")
        else:
            return target
    raise FairpipeError(
        f"Could not download {target.name} ({'; '.join(failures)}). Fetch it by hand and put it "
        f"at {target.resolve()}, or set data.{source}.root to a folder that holds the dataset."
    )


def _check(download: Path, sha256: str | None) -> None:
    with download.open("rb") as file:
        if file.read(64).lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise FairpipeError("the host sent a web page, probably a quota or login notice")
    if sha256 not in (None, found := file_digest(download)):
        raise FairpipeError(f"wrong checksum, SHA-256 {found} in place of {sha256}")
