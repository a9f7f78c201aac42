"""The report's figures, as SVG to be placed in the page."""

import io
import textwrap
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fairpipe.evaluation.evidence import Evidence, by_rows
from fairpipe.reporting.style import COLOURS

MARKERS = "osD^vP*X<>phH"
GREY = "#6b7280"
AXES = ["gap", "balanced_accuracy"]
MOST_GROUPS = 40


def trade_off(evidence: Evidence, metrics: pd.DataFrame, *, small: bool = False) -> Markup:
    """Accuracy against gap. A method's strengths are joined, and its picked point is filled."""
    figure = Figure(figsize=(3.3, 2.5) if small else (4.8, 3.5), layout="constrained")
    axes = figure.subplots()
    for index, method in enumerate(evidence.names):
        own, look = metrics[metrics["method"] == method], _look(index)
        for _, variant in own.groupby("variant"):
            curve = 100 * by_rows(variant, ["strength"], AXES)
            axes.plot(*curve.T.to_numpy(), **look, markersize=4, markerfacecolor="white")
            for strength, point in curve.iterrows() if len(curve) > 1 and not small else ():
                offset: dict[str, Any] = {
                    "xytext": (4, -10),
                    "textcoords": "offset points",
                    "fontsize": 7.5,
                }
                axes.annotate(f"{strength:g}", tuple(point), color=look["color"], **offset)
        axes.plot(
            *100 * by_rows(own[own["picked"]], ["method"], AXES).iloc[0], **look, markersize=8
        )
    floor = 100 * by_rows(metrics[metrics["picked"]], ["picked"], ["floor"]).iloc[0, 0]
    if pd.notna(floor):
        axes.axvspan(0, floor, color=GREY, alpha=0.15, linewidth=0)
    else:
        axes.text(0.5, 0.5, "too few rows to measure a gap", ha="center", transform=axes.transAxes)
    axes.margins(0.1)
    axes.set(xlabel="gap (points)", ylabel="balanced accuracy (%)", xlim=(0, None))
    return _svg(figure)


def legend(evidence: Evidence) -> list[tuple[Markup, str]]:
    """Each method's marker, for the page to set beside its name."""
    keys = []
    for index, method in enumerate(evidence.names):
        figure = Figure(figsize=(0.18, 0.18))
        figure.add_artist(Line2D([0.5], [0.5], **_look(index), markersize=8))
        keys.append((_svg(figure), evidence.label(method)))
    return keys


def group_rates(
    evidence: Evidence, ours: pd.DataFrame, theirs: pd.DataFrame, figure_name: str, heading: str
) -> Markup:
    """A line per group, from the baseline's figure to the chosen model's."""
    ours = ours.dropna(subset=figure_name).head(MOST_GROUPS)
    figure = Figure(figsize=(4, 0.9 + 0.24 * len(ours)), layout="constrained")
    axes: Axes = figure.subplots()
    lines = np.arange(len(ours))
    new, old = 100 * ours[figure_name], 100 * theirs[figure_name].reindex(ours.index)
    if evidence.compares:
        axes.hlines(lines, old, new, color=GREY, linewidth=1)
    for method, values in {evidence.baseline: old, evidence.chosen: new}.items():
        axes.plot(values, lines, **_look(list(evidence.names).index(method)), linestyle="")
    axes.set_yticks(lines, [textwrap.shorten(group, 60)[:32] for group in ours.index])
    axes.set(xlabel=f"{heading.lower()} (%)", ylim=(len(ours) - 0.4, -0.6))
    axes.grid(axis="y", alpha=0.2)
    return _svg(figure)


def _look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def _svg(figure: Figure) -> Markup:
    """Matplotlib escapes the text, and leaves it to the browser's fonts."""
    text = io.StringIO()
    anonymous = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fairpipe"}):
        figure.savefig(text, format="svg", metadata=anonymous, transparent=True)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
