"""The config files that a command reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from fairpipe.cli.parser import CONFIG
from fairpipe.errors import FairpipeError
from fairpipe.project import PROJECT


def config_files(files: list[Path], directory: Path) -> list[Path]:
    """Checked here, since Snakemake reports a missing one with a traceback."""
    if not files and (directory / CONFIG).is_file():
        files = [directory / CONFIG]
    for file in files:
        if "results" in file.parts and not file.exists():
            raise FairpipeError(f"--configfile took {file} for a file. Put the target before it.")
        try:
            with file.open("rb") as stream:
                yaml.compose(stream, yaml.SafeLoader)
        except (OSError, yaml.YAMLError) as error:
            raise FairpipeError(f"Cannot read the config: {error}") from error
    return files


def read_config(files: list[Path], assignments: Sequence[str] = ()) -> dict[str, Any]:
    """With Snakemake's own parsers: read any other way, it might disown the runs that it made."""
    from snakemake.common.configfile import load_configfile
    from snakemake.exceptions import WorkflowError
    from snakemake.utils import update_config

    values: dict[str, Any] = {}
    try:
        for file in (PROJECT / "config/config.yaml", *files):
            update_config(values, load_configfile(file))
        if assignments:
            from snakemake.cli import parse_config  # which is slow to import

            update_config(values, parse_config(assignments))
    except (OSError, ValueError, WorkflowError) as error:
        raise FairpipeError(f"Cannot read the config: {error}") from error
    return values
