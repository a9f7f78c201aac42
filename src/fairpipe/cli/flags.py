"""From the flags that several commands share to the settings of a config."""

from argparse import Namespace
from collections.abc import Container
from typing import Any

import yaml

from fairpipe.errors import FairpipeError, listing
from fairpipe.settings.cohort import Reading, free_name


def names(given: list[str], known: Container[str] = ()) -> list[str]:
    """Names may be joined by commas, unless that is a name itself."""
    return [
        name.strip() for text in given for name in ([text] if text in known else text.split(","))
    ]


def reading_settings(arguments: Namespace) -> dict[str, Any]:
    stated = {key: getattr(arguments, key) for key in Reading.model_fields}
    return {key: value for key, value in stated.items() if value is not None}


def role_settings(arguments: Namespace, columns: Container[str]) -> dict[str, Any]:
    bins = dict(map(_edges, arguments.bins))
    levels = dict(map(_levels, arguments.levels))
    sensitive = names(arguments.sensitive, columns)
    for flag, stated in (("--bins", bins), ("--levels", levels)):
        if idle := stated.keys() - {arguments.target, arguments.domain, *sensitive}:
            raise FairpipeError(
                f"{flag}: {listing(idle)} is not the target, the domain or sensitive."
            )

    def variable(column: str, **more: Any) -> object:
        stated = {"bins": bins.get(column), "levels": levels.get(column), **more}
        stated = {key: value for key, value in stated.items() if value}
        return {"column": column, **stated} if stated else column

    settings = {
        "reading": reading_settings(arguments),
        "target": variable(arguments.target, positive=arguments.positive),
        "sensitive": [variable(column, name=free_name(column)) for column in sensitive],
        "domain": arguments.domain and variable(arguments.domain),
        "group": arguments.group,
        "weight": arguments.weight,
    }
    return {key: value for key, value in settings.items() if value}


def _levels(flag: str) -> tuple[str, dict[str, Any]]:
    column, _, text = flag.partition("={")
    try:
        levels = yaml.load(f"{{{text}", yaml.BaseLoader)  # which leaves every value as text
    except yaml.YAMLError:
        levels = None
    if not (levels and isinstance(levels, dict)):
        raise FairpipeError(
            "--levels takes a column and its levels as a config has them, as in "
            f"""'race={{white: [W], other: ["*"]}}', not {flag!r}."""
        )
    return column, levels


def _edges(flag: str) -> tuple[str, list[float]]:
    column, _, edges = flag.rpartition("=")
    try:
        numbers = [float(edge) for edge in edges.split(",")]
    except ValueError:
        raise FairpipeError(
            f"--bins takes a column and edges, as in age=40,60, not {flag!r}."
        ) from None
    return column, [int(number) if number.is_integer() else number for number in numbers]
