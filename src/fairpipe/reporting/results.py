"""One experiment's results, read from its jobs' folders and labelled with the six keys."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.data.prepared import Fold, Prepared, read_parquet
from fairpipe.evaluation.selection import pick
from fairpipe.settings.variants import Variants
from fairpipe.specs import Layout, Result
from fairpipe.storage import read_json

KEYS = ["method", "variant", "subset", "strength", "held_out", "seed"]


@dataclass(frozen=True)
class Results:
    layout: Layout
    root: Path

    @cached_property
    def prepared(self) -> Prepared:
        return Prepared(self.root / self.layout.prepared)

    @cached_property
    def folds(self) -> list[Fold]:
        return [Fold.open(self.root, split) for split in self.layout.splits]

    @cached_property
    def variants(self) -> dict[str, Variants]:
        return self.layout.settings.variants()

    @cached_property
    def measured(self) -> pd.DataFrame:
        """Validation and test metrics, told apart by `part`, with each threshold."""
        return pd.concat(self._labelled("evaluated", "metrics.parquet"), ignore_index=True)

    @property
    def metrics(self) -> pd.DataFrame:
        return self.measured[self.measured["part"] == "test"]

    @property
    def validation(self) -> pd.DataFrame:
        return self.measured[self.measured["part"] == "validation"]

    @cached_property
    def probes(self) -> pd.DataFrame:
        probes = pd.concat(self._labelled("probed", "probes.parquet"), ignore_index=True)
        return probes.drop(columns="strength")

    def predictions(self) -> Iterator[pd.DataFrame]:
        """One variant, held-out domain and seed at a time."""
        return self._labelled("evaluated", "predictions.parquet", point_column="variant")

    @cached_property
    def selection(self) -> pd.DataFrame:
        """The variant that source validation picks, per method and held-out domain."""
        picks = []
        for (method, held_out), rows in self.validation.groupby(
            ["method", "held_out"], dropna=False, sort=False
        ):
            variants = self.variants[method]
            candidates = rows[rows["variant"].isin(variants.candidates)]
            picks.append((method, held_out, pick(candidates, variants.selection)))
        return pd.DataFrame(picks, columns=["method", "held_out", "variant"]).astype("str")

    def selected(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.merge(self.selection, on=["method", "held_out", "variant"])

    @cached_property
    def translators(self) -> pd.DataFrame:
        records = []
        for folder in self.layout.translators:
            record = read_json(self.root / folder / "quality.json")
            sheet = f"{folder}/samples.png" if self.layout.settings.has_image_inputs else None
            preserves = "+".join(["label", *record["preserves"]])
            records.append({**record, "preserves": preserves, "samples": sheet})
        return pd.DataFrame(records)

    def models(self, result: Result) -> list[dict[str, Any]]:
        return [read_json(self.root / run / "model.json") for run in result.runs]

    def _labelled(self, job: str, file: str, point_column: str = "point") -> Iterator[pd.DataFrame]:
        for result in self.layout.results:
            table = read_parquet(self.root / getattr(result, job) / file)
            for variant, point in result.variants.items():
                rows = table[table[point_column] == point].drop(columns=point_column)
                rows = rows.assign(
                    method=result.method,
                    variant=variant,
                    strength=np.nan,
                    held_out=pd.Series(result.held_out, rows.index, dtype="str"),
                    seed=result.seed,
                )
                yield rows[[*KEYS, *rows.columns.difference(KEYS, sort=False)]]


def over_seeds(table: pd.DataFrame, by: list[str], columns: list[str]) -> pd.DataFrame:
    """Average within each seed, then give each column's "mean" and sample "std" over seeds."""
    per_seed = table.groupby([*by, "seed"], sort=False)[columns].mean()
    return per_seed.groupby(by, sort=False).agg(["mean", "std"])
