"""`fairpipe run`: Snakemake, after clearing away what a killed run left behind."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

from fairpipe.locks import claim
from fairpipe.project import PROJECT

SCRATCH_FILES = ("*/.partial-*", "*/*/.partial-*", "*/*/*/.partial-*")


def run(directory: Path, profile: str | None, arguments: list[str]) -> None:
    dry = {"-n", "--dry-run", "--dryrun"} & set(arguments)
    if dry:
        # It may look on beside a live run, so it clears nothing, but plans as if it had.
        arguments = ["--ignore-incomplete", *arguments]
    else:
        lock = claim(directory / "results")
        recover(directory)
        # Snakemake inherits the lock, and shares it with its jobs.
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.set_inheritable(lock, True)
    if profile == "slurm" and not Path("slurm/config.yaml").is_file():
        profile = str(PROJECT / "slurm")
    # The user's arguments come after these, and so win. The last option ends the list of values.
    options = ["--profile", profile] if profile else ["--cores", "all"]
    if not (dry or profile or {"-p", "--printshellcmds", "--verbose"} & set(arguments)):
        # Local jobs announce themselves, and Snakemake's lists of hashed paths would bury that.
        options += ["--quiet", "rules"]
    options += ["--directory", str(directory), "--snakefile", str(PROJECT / "Snakefile")]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *options, *arguments])


def recover(directory: Path) -> None:
    """Only safe while no run is live."""
    # Outputs appear by rename, so any that exist are whole. --rerun-incomplete would redo them.
    for name in ("locks", "incomplete"):
        shutil.rmtree(directory / ".snakemake" / name, ignore_errors=True)
    for pattern in SCRATCH_FILES:
        for scratch in list((directory / "results").glob(pattern)):
            if scratch.is_dir():
                shutil.rmtree(scratch)
            else:
                scratch.unlink()
