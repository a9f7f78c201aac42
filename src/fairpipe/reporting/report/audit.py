"""The metrics and the report for scores that some other model gave."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd

from fairpipe.data.prepared import codes_of
from fairpipe.data.scored import Scored
from fairpipe.evaluation.cells import COLUMNS, small_cells_of
from fairpipe.fairness.metrics import compute_metrics
from fairpipe.fairness.scores import score_columns
from fairpipe.reporting import notes
from fairpipe.reporting.csv import write_csv
from fairpipe.reporting.report.evidence import Evidence
from fairpipe.reporting.report.page import Opening, Section, render
from fairpipe.settings.cohort import Cohort
from fairpipe.settings.evaluation import Evaluation
from fairpipe.settings.experiment import nonempty_subsets, subset_name
from fairpipe.settings.variants import DEFAULT
from fairpipe.storage import file_digest, write_text

FILES = ("report.html", "metrics.csv", "small_cells.csv")
METHOD = "audited"
TITLES = {METHOD: "Audited model"}
REVERSED_BELOW = 0.45


@dataclass(frozen=True)
class Audit:
    table: Path
    cohort: Cohort
    scored: Scored
    restricted: bool

    def write(self, folder: Path) -> tuple[Evidence, Sequence[str]]:
        """Writes FILES. Returns what the report rests on, and its warnings."""
        metrics = pd.DataFrame(self._measured())
        least, names = Evaluation().min_cell_rows, self.cohort.attribute_names
        evidence = Evidence(
            title=f"Audit of {self.table.name}",
            rows=self.scored.rows,
            attributes=names,
            names=TITLES,
            chosen=METHOD,
            baseline=METHOD,
            metrics=metrics.assign(picked=True),
            outputs=self._outputs,
            min_cell_rows=least,
            restricted=self.restricted,
            known_scale=self.scored.known_scale,
        )
        small = [
            cell
            for site, rows in self._sites()
            for cell in small_cells_of(site, rows, names, least)
        ]
        opening = self._opening(metrics)
        page = render(evidence, opening, [self._data(len(small), least)])
        write_csv(metrics, folder / "metrics.csv")
        write_csv(pd.DataFrame(small, columns=COLUMNS), folder / "small_cells.csv")
        write_text(folder / "report.html", page)
        return evidence, opening.warnings

    def _sites(self) -> Iterator[tuple[str | None, pd.DataFrame]]:
        for site, rows in self.scored.rows.groupby("domain", observed=True):
            yield site if self.cohort.domain else None, rows

    def _measured(self) -> Iterator[dict[str, object]]:
        names = self.cohort.attribute_names
        for site, rows in self._sites():
            attributes = np.column_stack([codes_of(rows[name]) for name in names])
            for subset in nonempty_subsets(len(names)):
                metrics = compute_metrics(
                    labels=codes_of(rows["label"]),
                    scores=self.scored.scores[rows.index],
                    decisions=self.scored.decisions[rows.index],
                    attributes=attributes[:, subset],
                )
                keys = {"method": METHOD, "variant": DEFAULT, "subset": subset_name(subset, names)}
                yield {**keys, "strength": np.nan, "held_out": site, "seed": np.nan, **metrics}

    def _outputs(self) -> Iterator[pd.DataFrame]:
        names = self.cohort.attribute_names
        for site, rows in self._sites():
            output = rows[["row", *names]].assign(
                method=METHOD,
                held_out=site,
                label=codes_of(rows["label"]),
                decision=self.scored.decisions[rows.index],
                **score_columns(self.scored.scores[rows.index]),
            )
            for subset in nonempty_subsets(len(names)):
                yield output.assign(subset=subset_name(subset, names))

    def _opening(self, metrics: pd.DataFrame) -> Opening:
        classes = self.scored.rows["label"].nunique()
        caution = "The figures say nothing of new data if the model was trained on these rows."
        warnings = notes.false_fairness(metrics, metrics, classes, TITLES)
        if metrics["auroc"].mean() < REVERSED_BELOW:
            warnings.append(
                "The scores look reversed: their AUROC is well under 50%. If they are for another "
                "class, name that one with --positive."
            )
        return Opening("How the model did", [f"{self.scored.reading} {caution}"], warnings)

    def _data(self, small_cells: int, least: int) -> Section:
        rows, cohort = self.scored.rows, self.cohort
        text = [
            f"Data: {self.table.name}; {len(rows):,} rows.",
            notes.target_note(rows, cohort),
            *notes.left_out_notes(rows, cohort, self.scored.dropped, own_table=True),
        ]
        if small_cells:
            text.append(
                f"{small_cells} cell(s) of under {least} rows are left out of the gaps, and listed "
                "in small_cells.csv."
            )
        version = metadata.version("fairpipe-workflow")
        provenance = (
            f"Made by fairpipe {version}. The table's SHA-256 is {file_digest(self.table)}."
        )
        return Section("Data, rows dropped and provenance", [" ".join(text), provenance])
