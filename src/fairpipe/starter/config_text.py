"""A config as a person would write it: a setting a line, each with its reason."""

from collections.abc import Mapping
from typing import Any

import yaml

COMMENTS = {
    "table": "Paths start at the folder in which you run fairpipe.",
    "reading": None,
    "images": None,
    "target": None,
    "sensitive": "To merge values: {column: race, levels: {white: [White], other: ['*']}}",
    "domain": "The sites. A model is tested on one that it never saw.",
    "held_out": "The largest sites. Delete this to hold out each in turn.",
    "group": "Rows that share it stay on one side of every split.",
    "weight": "How much each row counts, in rates, thresholds, the dial's fit and trees.",
    "policy": "What the verdict asks. It also takes `tolerance` and `operating_point`.",
    "ignore": "Never inputs, like the columns above.",
    "categorical": "Codes, although they look like numbers.",
    "ramps": "Each number is cut into so many pieces, so that a network can follow its steps.",
    "training": None,
    "methods": "With three sites or more, you can add the slower sisa: {} and fatdm: {}.",
}


def config_text(name: str, settings: Mapping[str, Any]) -> str:
    lines = ["experiments:", f"  {_inline(name)}:"]
    for key, comment in COMMENTS.items():
        if not (value := settings.get(key)):
            continue
        lines += [f"    # {comment}"] if comment else []
        if key == "sensitive":
            lines += [f"    {key}:", *(f"      - {_inline(variable)}" for variable in value)]
        else:
            lines.append(f"    {key}: {_inline(value)}")
    return "\n".join([*lines, ""])


def _inline(value: object) -> str:
    """Within a list, so that YAML quotes whatever would not stay text."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=88
    )
    return text.strip()[1:-1].replace("\n", "\n    ")
