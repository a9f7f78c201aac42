"""The config files that a command reads."""

from pathlib import Path

import yaml

from fairpipe.cli.parser import CONFIG
from fairpipe.errors import FairpipeError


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
