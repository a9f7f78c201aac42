"""Snakemake reports a missing config file with a traceback, and bad YAML without its line."""

from pathlib import Path

import yaml

from fairpipe.errors import FairpipeError


def check_config_files(files: list[Path]) -> None:
    for file in files:
        if "results" in file.parts and not file.exists():
            raise FairpipeError(f"--configfile took {file} for a file. Put the target before it.")
        try:
            with file.open("rb") as stream:
                yaml.compose(stream, yaml.SafeLoader)
        except (OSError, yaml.YAMLError) as error:
            raise FairpipeError(f"Cannot read the config: {error}") from error
