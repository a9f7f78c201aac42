"""Resampled metrics of each method at each held-out site. All methods share the resamples."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fairpipe.fairness import bootstrap
from fairpipe.fairness.scores import Floats


@dataclass(frozen=True)
class Resampled:
    by_site: dict[tuple[str, str], dict[str, Floats]]
    """For a method and a site, each metric per resample, averaged over subsets and seeds."""
    rows: dict[str, int]
    """At each site."""

    @classmethod
    def draw(cls, outputs: Iterable[pd.DataFrame], rows: pd.DataFrame, min_cell_rows: int) -> Self:
        """`outputs` holds the predictions of one set of keys each. `rows` has their `group_id`."""
        rows = rows.drop_duplicates("row")
        codes, people = pd.factorize(rows["group_id"])
        person_of_row = pd.Series(codes, rows["row"])
        drawn = bootstrap.draw_weights(len(people), bootstrap.RESAMPLES, np.random.default_rng(0))
        found: dict[tuple[str, str], list[dict[str, Floats]]] = defaultdict(list)
        sizes: dict[str, int] = {}
        last_rows = last_scores = None
        for output in outputs:
            method, subset, site = output[["method", "subset", "held_out"]].iloc[0]
            if subset == "none":
                continue
            outcome = outcome_of(output, subset.split("+"))
            # Most outputs differ from the one before by their subset alone.
            if last_rows is None or not np.array_equal(last_rows, output["row"]):
                last_rows, last_scores = output["row"].to_numpy(), None
                weights = drawn[person_of_row[last_rows].to_numpy()]
            if last_scores is None or not np.array_equal(last_scores, outcome.scores):
                last_scores, area = outcome.scores, bootstrap.resampled_auroc(outcome, weights)
            decided = bootstrap.resampled_decisions(outcome, weights, min_cell_rows)
            found[method, site_name(site)].append({"auroc": area, **decided})
            sizes[site_name(site)] = len(output)
        return cls({key: _means(measured) for key, measured in found.items()}, sizes)

    @property
    def sites(self) -> list[str]:
        return list(self.rows)

    def of(self, method: str, site: str | None = None) -> dict[str, Floats]:
        """At one site, or as the mean over all."""
        return _means([self.by_site[method, at] for at in self.sites if site in (None, at)])


def site_name(held_out: object) -> str:
    return held_out if isinstance(held_out, str) else "all test rows"


def outcome_of(predictions: pd.DataFrame, attributes: list[str]) -> bootstrap.Outcome:
    # A binary target has no score_2, unless that is an attribute, which is text.
    per_class = predictions.select_dtypes("float").filter(regex=r"^score_\d+$")
    return bootstrap.Outcome(
        labels=predictions["label"].to_numpy(),
        scores=(per_class if per_class.shape[1] else predictions["score"]).to_numpy(),
        decisions=predictions["decision"].to_numpy(),
        attributes=np.column_stack([pd.factorize(predictions[name])[0] for name in attributes]),
    )


def _means(measured: list[dict[str, Floats]]) -> dict[str, Floats]:
    return {name: bootstrap.mean_of_known(one[name] for one in measured) for name in measured[0]}
