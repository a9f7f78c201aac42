"""Parses the command line. Each command imports what it needs, so that --help is quick."""

import argparse
import sys
from pathlib import Path

from fairpipe.cli.config_files import check_config_files
from fairpipe.errors import FairpipeError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fairpipe", description="Train classifiers that stay fair at an unseen site."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        allow_abbrev=False,
        help="run the workflow, recovering from a killed run",
        description="Run the workflow. Targets and all other arguments go to Snakemake.",
    )
    run.add_argument("--profile", help="a Snakemake profile; 'slurm' is built in")
    prune = commands.add_parser(
        "prune",
        help="list or delete the runs that a config no longer uses",
        description="List the stored runs that no experiment of the config uses.",
    )
    prune.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE", help="as for `run`")
    prune.add_argument("--delete", action="store_true", help="delete them too")
    for command in (run, prune):
        command.add_argument(
            "--configfile", type=Path, nargs="+", default=[], help="your settings, in YAML"
        )
        command.add_argument(
            "--directory", "-d", type=Path, default=Path(), help="the folder that holds results/"
        )
    return parser


def main() -> None:
    parser = build_parser()
    arguments, others = parser.parse_known_args()
    try:
        check_config_files(arguments.configfile)
        if arguments.command == "run":
            from fairpipe.cli.run import run

            files = (
                ["--configfile", *map(str, arguments.configfile)] if arguments.configfile else []
            )
            run(arguments.directory, arguments.profile, [*others, *files])
        else:
            from fairpipe.cli.prune import prune

            parser.parse_args()  # refuses the unknown arguments that only `run` passes on
            prune(arguments.directory, arguments.configfile, arguments.config, arguments.delete)
    except FairpipeError as error:
        sys.exit(f"Error: {error}")
