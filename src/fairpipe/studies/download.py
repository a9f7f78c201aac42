"""Checked downloads. A file gets its name only once it is whole."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pooch
import requests

from fairpipe.errors import FairpipeError
from fairpipe.storage import atomic

log = logging.getLogger(__name__)


def fetch(urls: Sequence[str], target: Path, *, checksum: str | None, source: str) -> Path:
    """Download `target` from the first of `urls` that serves it whole.

    A file that is already there, perhaps put there by hand, is checked and kept.
    `checksum` is a SHA-256, or "md5:" and an MD5. `source` is the dataset's key under `data:`.
    """
    if target.exists():
        if fault := _fault(target, checksum):
            raise FairpipeError(
                f"{target}: {fault}. Replace it, or delete it to have it downloaded again."
            )
        return target
    failures = []
    for url in urls:
        log.info("downloading %s", url)
        try:
            with atomic(target) as scratch:
                pooch.HTTPDownloader(timeout=60, chunk_size=1 << 20)(url, str(scratch), None)
                if fault := _fault(scratch, checksum):
                    raise FairpipeError(fault)
        except (requests.RequestException, FairpipeError) as error:
            failures.append(f"{url}: {error}")
        else:
            return target
    raise FairpipeError(
        f"Could not download {target.name} ({'; '.join(failures)}). Fetch it by hand and put it "
        f"at {target.resolve()}, or set data.{source}.root to a folder that holds the dataset."
    )


def urls_of(name: str, override: str | None, official: Sequence[str]) -> list[str]:
    """Where to ask for the file `name`: under the user's base URL, or else the official ones."""
    return [f"{base.rstrip('/')}/{name}" for base in ([override] if override else official)]


def _fault(path: Path, checksum: str | None) -> str | None:
    with path.open("rb") as file:
        if file.read(64).lstrip().lower().startswith((b"<!doctype html", b"<html")):
            return "it is a web page, probably a quota or login notice"
    if checksum is None:
        return None
    algorithm, _, expected = checksum.rpartition(":")
    found = pooch.file_hash(str(path), alg=algorithm or "sha256")
    return None if found == expected else f"wrong checksum, {found} in place of {expected}"
