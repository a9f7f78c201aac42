"""Checked downloads from a credentialed PhysioNet project.

PhysioNet accepts a password only from clients that it approves, so the transfers are wget's.
"""

import os
import random
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, TemporaryFile
from urllib.parse import urlsplit

from fairpipe.errors import FairpipeError, listing
from fairpipe.progress import Progress
from fairpipe.storage import file_digest

CHECKSUMS = "SHA256SUMS.txt"
FILES_PER_CALL = 50
"""They share one connection, and are the most that a killed job loses."""


@dataclass(frozen=True)
class Project:
    """One version of a project at `url`, copied file by file into `folder`."""

    source: str
    url: str
    folder: Path

    def __post_init__(self) -> None:
        if "@" in urlsplit(self.url).netloc:
            raise FairpipeError(
                f"data.{self.source}.url holds an account, which would end up in logs. "
                "Take it out, and set PHYSIONET_USERNAME and PHYSIONET_PASSWORD."
            )

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of every file of the project, by its relative path."""
        path = self.folder / CHECKSUMS
        if not path.exists():
            with self._scratch() as scratch:
                failure = self._wget([CHECKSUMS], Path(scratch))
                fetched = Path(scratch, CHECKSUMS)
                if failure or not _parse_checksums(fetched):
                    raise self._error([CHECKSUMS], failure or "it is not a list of checksums")
                fetched.replace(path)
        if checksums := _parse_checksums(path):
            return checksums
        raise FairpipeError(f"{path} is damaged. Delete it to have it downloaded again.")

    def fetch(self, names: Sequence[str]) -> None:
        """Download those of `names` that are missing. Several jobs may do so at once."""
        missing = self._missing(list(dict.fromkeys(names)))
        if unlisted := [name for name in missing if name not in self.checksums]:
            raise self._error(unlisted, f"not listed in {self.folder / CHECKSUMS}")
        # In an order of its own, each job skips what the others have fetched in the meantime.
        random.shuffle(missing)
        # The first file goes alone, so that a wrong password is sent only once.
        starts = [0, *range(1, len(missing), FILES_PER_CALL)]
        progress = Progress("files downloaded", len(missing))
        for start, stop in zip(starts, [*starts[1:], len(missing)], strict=True):
            if batch := self._missing(missing[start:stop]):
                self._fetch_batch(batch)
            progress.update(stop)

    def verify(self, name: str) -> None:
        if file_digest(self.folder / name) != self.checksums[name]:
            raise FairpipeError(
                f"{self.folder / name} does not match its checksum in {CHECKSUMS}. "
                "Delete it to have it downloaded again."
            )

    def _missing(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not (self.folder / name).exists()]

    def _fetch_batch(self, names: Sequence[str]) -> None:
        with self._scratch() as scratch:
            failure = self._wget(names, Path(scratch))
            for name in names:
                fetched = Path(scratch, name)
                if fetched.exists() and file_digest(fetched) == self.checksums[name]:
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    fetched.replace(self.folder / name)
        if failed := self._missing(names):
            raise self._error(failed, failure or "wrong checksum")

    def _scratch(self) -> TemporaryDirectory[str]:
        self.folder.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(prefix=".partial-", dir=self.folder)

    def _wget(self, names: Sequence[str], scratch: Path) -> str | None:
        """Fetch `names` into `scratch`, and return wget's complaint if it has one."""
        depth = len(PurePosixPath(urlsplit(self.url).path.strip("/")).parts)
        command = [
            "wget", "--config=/dev/stdin", "--no-verbose", "--tries=3", "--timeout=60",
            "--force-directories", "--no-host-directories", f"--cut-dirs={depth}",
            f"--directory-prefix={scratch}", "--",
            *(f"{self.url.rstrip('/')}/{name}" for name in names),
        ]  # fmt: skip
        try:
            # wget takes settings only from a regular file. This one is private and has no name,
            # so even a killed job leaves no password behind.
            with TemporaryFile("w+") as settings:
                settings.write(_login(os.environ))
                settings.seek(0)
                wget = subprocess.run(command, stdin=settings, capture_output=True, text=True)
        except FileNotFoundError as error:
            raise FairpipeError(
                "Downloading from PhysioNet takes wget. Install it, or set "
                f"data.{self.source}.root to a folder that holds the dataset."
            ) from error
        if wget.returncode == 0:
            return None
        complaints = re.findall(r"ERROR \d+.*|.*[Ff]ailed.*|wget: .*", wget.stderr)
        return ": ".join([f"wget ended with status {wget.returncode}", *complaints[-1:]])

    def _error(self, names: Sequence[str], cause: str) -> FairpipeError:
        return FairpipeError(
            f"Could not download {listing(names, limit=3)} from {self.url} ({cause}). It takes a "
            "credentialed PhysioNet account that has signed this project's agreement: set "
            "PHYSIONET_USERNAME and PHYSIONET_PASSWORD, or add physionet.org to ~/.netrc. "
            "Running again resumes the download. If you have the files, set "
            f"data.{self.source}.root to their folder."
        )


def _login(environment: Mapping[str, str]) -> str:
    """The account as wget's settings. Given none, wget looks in ~/.netrc."""
    user = environment.get("PHYSIONET_USERNAME", "")
    password = environment.get("PHYSIONET_PASSWORD", "")
    if bool(user) != bool(password):
        raise FairpipeError("Set both PHYSIONET_USERNAME and PHYSIONET_PASSWORD, or neither.")
    if "\n" in user + password:
        raise FairpipeError("Remove the line break from PHYSIONET_USERNAME or PHYSIONET_PASSWORD.")
    return f"user = {user}\npassword = {password}\n" if user else ""


def _parse_checksums(path: Path) -> dict[str, str]:
    text = path.read_text(encoding="utf-8", errors="replace")
    entries = re.findall(r"^([0-9a-f]{64}) +(.+)$", text, flags=re.MULTILINE)
    return {name: digest for digest, name in entries}
