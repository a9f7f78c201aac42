"""An experiment's evidence: each method's default rule, on the sites that it never saw."""

import numpy as np
import pandas as pd

from fairpipe.evaluation.evidence import Decided, Evidence
from fairpipe.evaluation.omissions import left_out_notes
from fairpipe.evaluation.probes import inputs_reveal
from fairpipe.evaluation.results import POINT, Results, scores_in
from fairpipe.fairness.comparisons import Cells
from fairpipe.fairness.verdict import z_to_fail
from fairpipe.settings.evaluation import Selection
from fairpipe.settings.methods import METHODS

SAYS_LITTLE = 0.65
"""A probe's AUROC for an attribute."""


def experiment_evidence(results: Results) -> Evidence:
    settings, rows, methods = results.layout.settings, results.prepared.rows, list(results.variants)
    baseline = "erm" if "erm" in methods else methods[0]
    tested = [fold.positions("test") for fold in results.folds]
    sizes = pd.DataFrame(
        {"held_out": [f.facts["held_out"] for f in results.folds], "rows": list(map(len, tested))}
    ).astype({"held_out": "str"})
    metrics = results.metrics.query("subset != 'none'").merge(sizes, on="held_out")
    metrics = metrics.merge(results.choices, "left", POINT, indicator="picked")
    every = np.concatenate(tested)
    own_table = bool(settings.table)
    return Evidence(
        title=results.titled(settings.title),
        policy=settings.policy_in_force,
        rows=rows.iloc[every],
        attributes=results.prepared.attribute_names,
        has_sites=settings.domain is not None,
        models={method: _default_rule(results, method) for method in methods},
        names={method: METHODS[method].title for method in methods},
        chosen=recommended(results, results.validation) or baseline,
        baseline=baseline,
        metrics=metrics.assign(picked=metrics["picked"] == "both"),
        min_cell_rows=settings.evaluation.min_cell_rows,
        left_out=list(left_out_notes(rows, settings, results.prepared.facts["dropped"], own_table)),
        untested=rows.drop(index=every),
        restricted=settings.is_restricted,
        yardsticks=frozenset(methods) - set(settings.exportable),
    )


def recommended(results: Results, validation: pd.DataFrame) -> str | None:
    settings = results.layout.settings
    usable = validation[validation["method"].isin(settings.exportable)].merge(results.choices)
    if usable["merit"].isna().all():
        return None
    rule = "within_tolerance" if settings.policy else "smallest_gap_within"
    selection = Selection.model_validate({"rule": rule, **dict(settings.report)})
    return results.pick(usable, "method", selection)


def other_picks(results: Results, chosen: str) -> dict[str, str]:
    """Each site without whose rows another method is picked. It is a source in the other folds."""
    picks = {
        site: recommended(results, rows) for site, rows in results.validation.groupby("held_out")
    }
    return {site: method for site, method in picks.items() if method and method != chosen}


def blind_spots(results: Results, evidence: Evidence) -> list[str]:
    """The attributes with a gap left that a table's inputs are shown to say little about."""
    if results.layout.settings.images:  # a probe's failure on raw pixels would prove nothing
        return []
    cells: Cells = evidence.summary.judgement.cells
    worse, _, lows = cells.least_gaps(
        evidence.policy.criterion.scale, z_to_fail(cells.pair_count())
    )
    uneven = {tuple(cells.group(cell)) for cell in worse[(lows > 0) & (cells.scope[worse] == 0)]}
    return [
        name
        for index, name in enumerate(evidence.attributes)
        if (index,) in uneven and inputs_reveal(results.folds[0], index) < SAYS_LITTLE
    ]


def _default_rule(results: Results, method: str) -> Decided:
    """As the model folder decides: fair to all attributes, and trained with the first seed."""
    everything, seed = "+".join(results.prepared.attribute_names), results.layout.settings.seeds[0]
    wanted = results.choices.query("method == @method").assign(subset=everything, seed=seed)
    # A method's results come in the order of the folds.
    outputs = pd.concat(p for p in results.predictions([method]) if len(p.head(1).merge(wanted)))
    return Decided(scores_in(outputs), outputs["decision"].to_numpy())
