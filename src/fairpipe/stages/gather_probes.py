"""Write an experiment's probes, and what the true label alone reveals, under their fixed names."""

from pathlib import Path

from fairpipe.evaluation.leakage import label_reference
from fairpipe.evaluation.results import Results
from fairpipe.reporting.csv import write_csv
from fairpipe.specs import GatherProbesSpec


def run(spec: GatherProbesSpec, results: Path) -> None:
    (layout,) = spec.experiments
    found = Results(layout, results)
    write_csv(found.probes, results / layout.folder / "probes.csv")
    write_csv(label_reference(found), results / layout.folder / "probes_reference.csv")
