"""What only an experiment can add to the evidence, since it chose and trained the model itself."""

from dataclasses import dataclass

import pandas as pd

from fairpipe.evaluation.adaptation import Adaptation, adaptation_of
from fairpipe.evaluation.evidence import Evidence, by_rows
from fairpipe.evaluation.experiment import experiment_evidence, recommended
from fairpipe.evaluation.leakage import probe_summary
from fairpipe.evaluation.probes import inputs_reveal
from fairpipe.evaluation.results import Results
from fairpipe.fairness.verdict import z_to_fail

SAYS_LITTLE = 0.65
"""A probe's AUROC for an attribute."""
TRANSFERRED = ["balanced_accuracy", "gap", "floor"]


@dataclass(frozen=True)
class Training:
    evidence: Evidence
    pools_folds: bool
    """Whether there was a choice, and it was made on the source figures of several folds."""
    other_picks: dict[str, str]
    """Each site without whose rows another method is picked."""
    blind_spots: list[str]
    """The attributes with a gap left that a table's inputs are shown to say little about."""
    transfer: pd.DataFrame
    """Each method's TRANSFERRED figures, under "source" and under "held_out"."""
    adaptation: Adaptation | None
    probes: pd.DataFrame | None


def training_of(results: Results) -> Training:
    evidence, settings = experiment_evidence(results), results.layout.settings
    rivals = set(evidence.names) - evidence.yardsticks
    has_choice = len(rivals) > 1 or results.has_choice(evidence.chosen)
    return Training(
        evidence=evidence,
        pools_folds=has_choice and len(results.folds) > 1 and bool(settings.splits.validation),
        other_picks=_other_picks(results, evidence.chosen),
        blind_spots=_blind_spots(results, evidence),
        transfer=_transfer(results, evidence),
        adaptation=_adaptation(results, evidence),
        probes=probe_summary(results) if settings.store_embeddings else None,
    )


def _other_picks(results: Results, chosen: str) -> dict[str, str]:
    """A site is a source in every fold but its own."""
    measured, picks = results.measured, dict[str, str]()
    for fold in results.folds if len(results.folds) > 1 else ():
        method = recommended(results, measured[measured["held_out"].isin(fold.site_names)])
        if method and method != chosen:
            picks |= {str(site): method for site in fold.site_names}
    return picks


def _blind_spots(results: Results, evidence: Evidence) -> list[str]:
    if results.layout.settings.images:  # a probe's failure on raw pixels would prove nothing
        return []
    cells = evidence.summary.judgement.cells
    worse, _, lows = cells.least_gaps(
        evidence.policy.criterion.scale, z_to_fail(cells.pair_count())
    )
    uneven = {tuple(cells.group(cell)) for cell in worse[(lows > 0) & (cells.scope[worse] == 0)]}
    return [
        name
        for index, name in enumerate(evidence.attributes)
        if (index,) in uneven and inputs_reveal(results.folds[0], index) < SAYS_LITTLE
    ]


def _transfer(results: Results, evidence: Evidence) -> pd.DataFrame:
    source = results.validation.merge(results.choices).query("subset != 'none'").assign(rows=1)
    sides = {"source": source, "held_out": evidence.picked}
    return pd.concat(
        {side: by_rows(rows, ["method"], TRANSFERRED) for side, rows in sides.items()}, axis=1
    )


def _adaptation(results: Results, evidence: Evidence) -> Adaptation | None:
    if results.adapted.empty:
        return None
    settings, method = results.layout.settings, results.adapted["method"].iloc[0]
    variant, strength = results.choice(method)
    own = pd.DataFrame({"method": [method], "variant": variant, "seed": settings.seeds[0]})
    adapted = results.adapted.merge(own)
    adapted = adapted[~adapted["held_out"].isin(evidence.withheld_sites)]
    return adaptation_of(
        evidence.metrics.merge(own), adapted, strength, settings.report.accuracy_loss
    )
